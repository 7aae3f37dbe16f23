"""Runs a query from a spec or a remote caller: one SELECT over the views, in a process of its own."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import orjson

from runner.core.errors import RunnerError, UsageError
from runner.history import portable
from runner.history.answer import Row, advice_on, standard_json, without_ending
from runner.history.cache import History
from runner.history.engine import literal
from runner.history.gates import is_yes

KeyT = TypeVar("KeyT")
Asked = tuple[str, Mapping[str, object]]  # a query and its parameters
Cell = subprocess.Popen[bytes]
_PARQUET_FILE = re.compile(r"read_parquet\('((?:[^']|'')*)'")


class QueryFailed(UsageError):
    """It is wrong, does what it may not, or went past a limit."""


@dataclass(frozen=True)
class Limits:
    seconds: float = 30
    memory: int = 1 << 30
    rows: int = 100_000  # with 0, the query is only bound
    size: int = 16_000_000  # in characters, of the rows as JSON


@dataclass(frozen=True)
class Result:
    columns: list[str]
    types: list[str]
    rows: list[list[Any]]  # as JSON has them: money is a float, and a time is text
    texts: list[Row]  # the same rows, to the last digit

    @property
    def objects(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def holds(self) -> bool:
        """Whether its one row begins with true. No row, or NULL, is no; any other shape is a mistake."""
        if self.types[0] != "BOOLEAN":
            raise QueryFailed(
                f"The query's first column is {self.types[0]}, and a condition's is BOOLEAN.",
                "Begin with a comparison, as in `SELECT count(*) >= 20`.",
            )
        if len(self.rows) > 1:
            raise QueryFailed(
                f"The query gave {len(self.rows)} rows, and a condition has one.",
                "Sum them up, as with `bool_and(…)` or `count(*) = 0`.",
            )
        return is_yes(self.rows)


def run(
    history: History, sql: str, parameters: Mapping[str, object] | None = None, limits: Limits | None = None
) -> Result:
    """Parameters are bound to `$name`, and those that the query does not name are left out."""
    named = {name: select for name, select in portable.selects(history).items() if name in sql.lower()}
    return run_over(named, (sql, parameters or {}), limits or Limits(), history.scratch)


def run_over(
    selects: dict[str, str], asked: Asked, limits: Limits, scratch: Path | None, cell: Cell | None = None
) -> Result:
    """The query can read all that these views' files hold, and learn where in `scratch` their copies lie."""
    with TemporaryDirectory(dir=scratch) as folder:
        views, files = _on_copies(selects, Path(folder))
        [result] = _in_cell(views, files, [asked], limits, cell)
    if isinstance(result, QueryFailed):
        raise result
    return result


def shapes(queries: Mapping[KeyT, Asked], views: dict[str, str]) -> dict[KeyT, Result | QueryFailed]:
    """The columns of each, or what is wrong with it. This needs no history."""
    found: list[Result | QueryFailed] = []
    while len(found) < len(queries):
        found += _in_cell(views, [], [*queries.values()][len(found) :], Limits(seconds=10, rows=0))
    return dict(zip(queries, found, strict=True))


def new_cell() -> Cell:
    """It loads DuckDB, and then waits for its one request. So a server can start it ahead."""
    # Not the runner's environment, which has its keys.
    environment = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "runner.history.cell"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd="/",
        env=environment | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    )


def _on_copies(views: dict[str, str], folder: Path) -> tuple[dict[str, str], list[str]]:
    """DuckDB lets a query empty any file that it may read, since a WITH clause can hold a COPY."""
    files: list[str] = []

    def copied(found: re.Match[str]) -> str:
        files.append(str(folder / f"{len(files)}.parquet"))
        shutil.copyfile(found[1].replace("''", "'"), files[-1])
        return f"read_parquet({literal(files[-1])}"

    return {name: _PARQUET_FILE.sub(copied, select) for name, select in views.items()}, files


def _in_cell(
    views: dict[str, str],
    files: list[str],
    queries: Sequence[Asked],
    limits: Limits,
    cell: Cell | None = None,
) -> Iterator[Result | QueryFailed]:
    """Up to the one that ends the process."""
    try:
        asked = [(without_ending(sql), dict(parameters)) for sql, parameters in queries]
        request = orjson.dumps(asdict(limits) | {"queries": asked, "views": views, "files": files})
    except (UnicodeEncodeError, orjson.JSONEncodeError) as error:
        raise QueryFailed(f"The query or a parameter cannot be encoded: {error}.") from error
    with cell or new_cell() as cell:
        try:
            replies, complaint = cell.communicate(request)
        finally:
            cell.kill()
    lines = replies.split(b"\n")[:-1]
    yield from (_read(orjson.loads(line), limits) for line in lines)
    if len(lines) == len(queries):
        return
    if cell.returncode == -signal.SIGALRM:
        yield QueryFailed(f"The query was stopped after {limits.seconds:g} s.", "Let it do less.")
    elif cell.returncode < 0:
        cause = f"The query's process was ended by {signal.Signals(-cell.returncode).name}."
        yield QueryFailed(cause, "It may have needed too much memory.")
    else:
        raise RunnerError(f"The query's process failed: {complaint.decode(errors='replace')[-500:]}")


def _read(reply: dict[str, Any], limits: Limits) -> Result | QueryFailed:
    match reply:
        case {"error": error} if error.startswith("Permission Error"):
            return QueryFailed(error, "It can read only the views, and no file or address.")
        case {"error": error}:
            return QueryFailed(error, reply.get("advice") or advice_on(error))
        case {"exceeds": "memory"}:
            return QueryFailed(
                f"The query needs over {limits.memory >> 20:,} MiB of memory.", "Let it do less."
            )
        case {"exceeds": limit}:
            most = f"{limits.rows:,} rows" if limit == "rows" else f"{limits.size:,} characters"
            return QueryFailed(f"The query's result is over {most}.", "Select less, or add a LIMIT.")
    try:
        values = [orjson.loads(standard_json(row[0])) for row in reply["rows"]]
    except orjson.JSONDecodeError as error:
        return QueryFailed(f"The query's result cannot be read: {error.msg}.", "Select less.")
    return Result(reply["columns"], reply["types"], values, [tuple(row[1:]) for row in reply["rows"]])
