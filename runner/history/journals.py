"""Finds the runs in which two states differ, and reads their journals."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from runner.core.errors import RunnerError
from runner.git.tree import Tree
from runner.run import layout, segments
from runner.run.summary import Summary, summarize
from runner.state import records
from runner.state.archive import State

# One fetch brings this many, and they are in memory together.
SEGMENTS_PER_BATCH = 500


@dataclass(frozen=True)
class Journal:
    """With a problem, `stored` ends before the fault."""

    stored: segments.Stored
    summary: Summary | None
    problem: str | None = None

    @property
    def has_started(self) -> bool:
        return _has_started(self.stored)


@dataclass(frozen=True)
class Difference:
    run: str
    was_there: bool
    is_there: bool


def differences(old: Tree | None, new: Tree) -> Iterator[Difference]:
    """To archive a run changes nothing about it."""
    assert isinstance(new, State)
    was = new.at(old.commit) if old else None
    for folder in sorted({*_differing(old, new), *new.listed_otherwise(was)}):
        before, after = was and was.entry(folder), new.entry(folder)
        if before != after:
            yield Difference(folder.rpartition("/")[2], bool(before), bool(after))


def _differing(old: Tree | None, new: Tree) -> Iterator[str]:
    """Opens only the folders whose ids differ, and those of one level together."""
    level = [layout.RUNS]
    while folders := level:
        level = []
        for tree in filter(None, (new, old)):
            tree.open(folders)
        for folder in folders:
            before, after = old.entries(folder) if old else {}, new.entries(folder)
            for name in {name for name, _ in before.items() ^ after.items()}:
                if (path := f"{folder}/{name}") == layout.folder(name):
                    yield path
                else:
                    level.append(path)


def read(state: Tree, runs: Iterable[str]) -> Iterator[Journal]:
    """Those with a problem come last."""
    faulty = []
    for run, files in contents(state, runs):
        stored, problem = fold(run, files)
        if problem:
            faulty.append((stored, problem))
        else:
            yield Journal(stored, summarize(stored.state))
    files = state.read(layout.summary(stored.state.id) for stored, _ in faulty)
    yield from (Journal(stored, _last_known(stored, files), problem) for stored, problem in faulty)


def contents(state: Tree, runs: Iterable[str]) -> Iterator[tuple[str, dict[str, bytes]]]:
    """Each run with its segments."""
    for batch in _batches(state, runs):
        files = state.read(path for paths in batch.values() for path in paths)
        for run, paths in batch.items():
            yield run, {path: files.pop(path, b"") for path in paths}


def _batches(state: Tree, runs: Iterable[str]) -> Iterator[dict[str, list[str]]]:
    """The paths of each run's segments."""
    batch: dict[str, list[str]] = {}
    size = 0
    state.prepare(map(layout.journal, wanted := list(runs)))
    state.open(map(layout.journal, wanted))
    for run in wanted:
        batch[run] = list(state.walk(layout.journal(run)))
        size += len(batch[run])
        if size >= SEGMENTS_PER_BATCH:
            yield batch
            batch, size = {}, 0
    yield batch


def fold(run: str, files: Mapping[str, bytes]) -> tuple[segments.Stored, str | None]:
    """Keeps what came before a fault."""
    stored = segments.empty(run)
    try:
        stored.read_all(files)
    except RunnerError as error:
        return stored, error.cause
    except (LookupError, ValueError):
        return stored, f"This runner cannot follow the journal of {run} at event {len(stored.events) + 1}."
    if fault := stored.unsealed():
        return stored, fault.cause
    return stored, None if _has_started(stored) else f"The journal of {run} is missing."


def _last_known(stored: segments.Stored, files: Mapping[str, bytes]) -> Summary | None:
    """`run.yaml` was written by a runner that could read all of the journal, so its totals are whole."""
    path = layout.summary(stored.state.id)
    with suppress(KeyError, RunnerError):
        return records.decode(Summary, path, files[path])
    return summarize(stored.state) if _has_started(stored) else None


def _has_started(stored: segments.Stored) -> bool:
    return hasattr(stored.state, "started")
