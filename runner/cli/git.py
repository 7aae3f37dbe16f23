"""The `git` tool's operations, for a person."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from runner.cli import output
from runner.cli.options import AsJson, Offline, here, look
from runner.core.errors import UsageError

if TYPE_CHECKING:
    from runner.versioning.protocol import Request

commands = typer.Typer()
git = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
commands.add_typer(git, name="git", help="Look at a run's git state and change it, as its agents can.")

Run = Annotated[
    str, typer.Option("--run", metavar="RUN", help="A run's id, or the name of a spec for its latest run.")
]
Task = Annotated[
    str | None,
    typer.Option("--task", metavar="ID", help="Default: the only one at work, or what the run has merged."),
]
Worktree = Annotated[str | None, typer.Option(metavar="NAME", help="Default: the main one.")]
Words = Annotated[
    list[str],
    typer.Argument(
        metavar="REQUEST...", help="OPERATION FIELD=VALUE..., one JSON object, or - to read that from stdin."
    ),
]


@git.command()
def status(
    name: Run, task: Task = None, worktree: Worktree = None, offline: Offline = False, as_json: AsJson = False
) -> None:
    """Show the head, the changes, and any sequence with its conflicts."""
    from runner.cli.git_fields import request_with

    with _typed(as_json):
        _look(name, request_with("status", worktree=worktree), task, offline, as_json)


@git.command()
def hunks(
    name: Run,
    paths: Annotated[list[str] | None, typer.Argument(metavar="[PATH]...", help="Default: all.")] = None,
    action: Annotated[
        Literal["stage", "unstage", "revert"], typer.Option(help="What their ids are for.")
    ] = "stage",
    context: Annotated[int, typer.Option(metavar="N", help="Fewer lines give smaller hunks.")] = 3,
    skip: Annotated[int, typer.Option(metavar="N", help="Leave out the first N.")] = 0,
    task: Task = None,
    worktree: Worktree = None,
    offline: Offline = False,
    as_json: AsJson = False,
) -> None:
    """List the hunks, with their ids."""
    from runner.cli.git_fields import request_with

    with _typed(as_json):
        request = request_with(
            "hunks", paths=paths, action=action, context=context, skip=skip, worktree=worktree
        )
        _look(name, request, task, offline, as_json)


@git.command()
def preview(
    name: Run, words: Words, task: Task = None, offline: Offline = False, as_json: AsJson = False
) -> None:
    """Show what an operation would do. For the digest of one that waits for approval, show all of it."""
    if not (len(words) == 1 and words[0].startswith("sha256:") and not offline):
        return run(name, words, task=task, offline=offline, as_json=as_json)
    from runner.api.versioning import operating

    with _typed(as_json), here() as site:
        return _show(operating.awaited(site, name, words[0]), as_json)


@git.command()
def run(
    name: Run,
    words: Words,
    confirm: Annotated[bool, typer.Option("--confirm", help="Without this, it is only previewed.")] = False,
    expect: Annotated[
        str | None, typer.Option(metavar="DIGEST", help="Only if it is still as that preview showed.")
    ] = None,
    key: Annotated[
        str | None,
        typer.Option("--key", metavar="KEY", help="The same key and request give the same receipt."),
    ] = None,
    task: Task = None,
    offline: Offline = False,
    as_json: AsJson = False,
) -> None:
    """Carry out an operation, as in: runner git run --run RUN commit message="Fix it" --confirm

    Repeat the field of a list. A resolution is resolutions=ours:PATH, or file: or theirs:.
    """
    from runner.cli import progress
    from runner.cli.git_fields import request_of
    from runner.spec.kinds.git import LOOKS

    with _typed(as_json):
        if (request := request_of(words)).operation in LOOKS:
            return _look(name, request, task, offline, as_json)
        if offline or key == "":
            raise UsageError("The key is empty." if key == "" else "--offline is only for looking.")
        from runner.api.versioning import operating

        with here() as site:
            if confirm:
                order = operating.Order(request, site.checkout.user, task, expect, key)
                return _show(operating.run(site, name, order, progress.Lines()), as_json)
            _show(shown := operating.preview(site, name, request, task, expect), as_json)
    way = f"To do exactly this, use `runner git run` with --confirm --expect {shown['digest']}"
    return output.note(f"\nNothing was changed. {shown.get('not_allowed', way)}")


def _look(name: str, request: "Request", task: str | None, offline: bool, as_json: bool) -> None:
    from runner.api.versioning import reading

    with here() as site:
        _show(reading.look(site, name, request, task, look(site, True) if offline else None), as_json)


def _show(result: dict[str, Any], as_json: bool) -> None:
    from runner.cli import previews

    if as_json:
        output.json(result)
    if "error" in result:
        raise UsageError(f"{result['error']}: {result['message']}")
    if not as_json:
        output.result(previews.listing(result) if "hunks" in result else previews.text(result) or "Nothing.")


@contextmanager
def _typed(as_json: bool) -> Iterator[None]:
    from runner.versioning.faults import Fault

    try:
        yield
    except Fault as fault:
        _show(fault.result, as_json)
