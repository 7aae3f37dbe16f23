"""SQL over the history."""

import codecs
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from runner.cli import output
from runner.cli.options import AsJson, Offline, inputs_of, past
from runner.core.errors import UsageError

if TYPE_CHECKING:
    from runner.api.querying import Answering
    from runner.history.columns import View

commands = typer.Typer()
MOST_BYTES = 1_000_000  # of a query on stdin


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    parquet = "parquet"


@commands.command()
def sql(
    query: Annotated[
        str | None,
        typer.Argument(
            metavar="QUERY", help="In DuckDB's dialect. Default: stdin, or a prompt at a terminal."
        ),
    ] = None,
    name: Annotated[str | None, typer.Option("--query", metavar="NAME", help="Run this Query spec.")] = None,
    param: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A parameter of that Query. Repeatable.")
    ] = None,
    repo: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FOLDER|ADDRESS", help="Ask this repository, with a column `origin`. Repeatable."
        ),
    ] = None,
    schema: Annotated[bool, typer.Option("--schema", help="List the views and their columns.")] = False,
    listing: Annotated[bool, typer.Option("--list", help="List the Query specs.")] = False,
    init: Annotated[
        bool, typer.Option("--init", help="Print the path of a file that defines the views in any DuckDB.")
    ] = False,
    format: Annotated[
        Format | None, typer.Option("--format", help="How to print the result; a table by default.")
    ] = None,
    offline: Offline = False,
    as_json: AsJson = False,
) -> None:
    """Query the history of runs, calls, checks, approvals, results and deliveries."""
    from runner.cli import answers

    if as_json and format not in (None, Format.json):
        raise UsageError(f"--json contradicts --format {format}.", "Give only one of them.")
    format = Format.json if as_json else format or Format.table
    if (query is not None) + (name is not None) + schema + listing + init > 1:
        raise UsageError("Give only one of a query, --query, --schema, --list and --init.")
    if init and (repo or format is not Format.table):
        raise UsageError("--init goes with neither --repo nor a format.")
    if param and name is None:
        raise UsageError("--param goes only with --query.")
    if (schema or listing) and format not in (Format.table, Format.json):
        raise UsageError(f"--schema and --list have no {format}.", "Use --json.")
    if format is Format.parquet and sys.stdout.isatty():
        raise UsageError("Parquet is not for a terminal.", "Send it to a file: add `> result.parquet`.")
    if schema and format is Format.json:
        output.json(_views(repo))
    elif schema:
        output.result(answers.schema(_views(repo)))
    elif init:
        from runner.api import connecting

        with past(offline) as opened:
            output.result(str(connecting.init_file(opened)))
    elif listing:
        _list(format)
    elif name is not None:
        _run_saved(name, inputs_of(param, "--param"), repo, offline, format)
    elif query is None and sys.stdin and sys.stdin.isatty():
        if format is not Format.table or not sys.stdout.isatty():
            raise UsageError(
                "There is no query, and the prompt only shows tables at a terminal.", "Give a query."
            )
        from runner.cli.sql_prompt import converse

        with _opened(repo, offline) as answering:
            converse(answering, _views(repo))
    else:
        _run(_from_stdin() if query in (None, "-") else query or "", repo, offline, format)


def _run(query: str, repo: list[str] | None, offline: bool, format: Format) -> None:
    if not query.strip():
        raise UsageError("The query is empty.", 'Try `runner sql "FROM runs"`.')
    from runner.cli import answers
    from runner.history.answer import ask

    with _opened(repo, offline) as answering, ask(answering(query), query) as answer:
        answers.show(answer, format)


def _run_saved(
    name: str, texts: dict[str, str], repo: list[str] | None, offline: bool, format: Format
) -> None:
    from runner.api import queries
    from runner.cli import answers
    from runner.git.checkout import Checkout
    from runner.history import saved

    query, parameters = queries.prepared(Checkout(Path.cwd()), name, texts)
    with _opened(repo, offline) as answering:
        answers.show(saved.answer(answering(query.sql), query, parameters), format)


def _list(format: Format) -> None:
    import orjson

    from runner.api import queries
    from runner.git.checkout import Checkout

    def spelled(name: str, schema: dict[str, object]) -> str:
        return f"{name}={orjson.dumps(schema['default']).decode()}" if "default" in schema else name

    found, problems = queries.listed(Checkout(Path.cwd()))
    output.problems(problems, annotate=False)
    if format is Format.json:
        output.json(found)
    elif found:
        rows = (
            (
                each.name,
                " ".join(map(spelled, each.parameters, each.parameters.values())),
                each.description or "",
            )
            for each in found
        )
        output.table(("QUERY", "PARAMETERS", "DESCRIPTION"), rows)
    else:
        output.result("There is no Query. `runner new query NAME` writes one.")


@contextmanager
def _opened(repo: list[str] | None, offline: bool) -> Iterator["Answering"]:
    if repo:
        from runner.api.querying import several

        signal.signal(signal.SIGINT, signal.SIG_DFL)  # as `past` does
        with several(repo, offline=offline, notice=output.note) as answering:
            yield answering
    else:
        with past(offline) as opened:
            yield opened.answering


def _views(repo: list[str] | None) -> list["View"]:
    from runner.history.columns import ORIGIN
    from runner.history.views import views

    return [replace(view, columns=(ORIGIN, *view.columns)) if repo else view for view in views()]


def _from_stdin() -> str:
    data = sys.stdin.buffer.read(MOST_BYTES + 1) if sys.stdin else b""
    if len(data) > MOST_BYTES:
        raise UsageError(f"The query on stdin is over {MOST_BYTES:,} bytes.", "Is it the right file?")
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise UsageError(
            f"The query on stdin is not UTF-8, at byte {error.start}.", "Save it as UTF-8."
        ) from error
    if "\0" in text:
        raise UsageError("The query on stdin holds a NUL character.", "Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
