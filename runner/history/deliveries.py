"""The view of what channels send. Each day of the log is read once, and kept as a Parquet file."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import orjson

from runner.channels import layout, log, outbox
from runner.core.errors import RunnerError
from runner.core.ids import digest
from runner.git.tree import Tree
from runner.history.engine import Database, literal
from runner.history.views import DELIVERIES
from runner.state.store import View

_COLUMNS = {each.name: each.type for each in DELIVERIES.columns}


def update(database: Database, folder: Path, state: Tree) -> list[str]:
    """Leaves only that state's files in the folder. Gives why they are not all."""
    sources: dict[str, Callable[[], Iterable[object]]] = {layout.OUTBOX: partial(_unfinished, state)}
    state.open(months := [f"{layout.LOG}/{month}" for month in state.entries(layout.LOG)])
    days = [f"{month}/{day}" for month in months for day in state.entries(month)]
    sources |= {day: partial(log.read, state, day) for day in days}
    files = {
        path: folder / f"{digest([_COLUMNS, path, state.entry(path)])[-24:]}.parquet" for path in sources
    }
    for file in set(folder.glob("*.parquet")).difference(files.values()):
        file.unlink()
    with suppress(RunnerError):  # which is met again below
        state.read(
            path for day in days if not files[day].exists() for path in state.walk(day)
        )  # in one fetch
    problems = []
    for path in (path for path in sources if not files[path].exists()):
        try:
            _write(database, files[path], sources[path]())
        except RunnerError as error:
            problems.append(f"`deliveries` leaves out {path}/. {error.cause} {error.suggestion}")
    return problems


def add_table(database: Database, folder: Path) -> None:
    """As a table, since another process may replace the files."""
    database.execute(f"CREATE OR REPLACE TABLE deliveries ({', '.join(map(' '.join, _COLUMNS.items()))})")
    if files := [str(file) for file in folder.glob("*.parquet")]:
        source = "read_parquet(?, hive_partitioning = false)"
        database.execute(f"INSERT INTO deliveries FROM {source} ORDER BY queued_at, id", [files])


def _unfinished(state: Tree) -> Iterator[object]:
    view = View(state)
    for each in (each for name in layout.channels(view) for each in outbox.deliveries(view, name)):
        own = {
            name: getattr(each, name)
            for name in ("id", "channel", "status", "attempts", "queued_at", "reason")
        }
        yield own | {"event": each.message.type, "run": each.message.run}


def _write(database: Database, file: Path, rows: Iterable[object]) -> None:
    """The file is whole, or it is not there."""
    lines, draft = file.with_name("draft.jsonl"), file.with_name("draft")
    lines.write_bytes(b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows))
    source = f"read_ndjson({literal(lines)}, columns = {_COLUMNS}, hive_partitioning = false)"
    chosen = "* REPLACE (nullif(reason, '') AS reason)"
    database.execute(f"COPY (SELECT {chosen} FROM {source}) TO {literal(draft)} (FORMAT parquet)")
    lines.unlink()
    draft.replace(file)
