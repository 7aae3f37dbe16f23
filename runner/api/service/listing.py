"""The summary of every run. After the first time, only what differs is read."""

from bisect import bisect_left, insort
from contextlib import suppress
from dataclasses import dataclass

from runner.api.service.snapshot import Snapshot
from runner.core.errors import RunnerError
from runner.git.tree import Tree
from runner.history import journals
from runner.run import layout
from runner.run.summary import Summary, decoded
from runner.state.archive import State


@dataclass(frozen=True)
class Listing:
    """It never changes."""

    snapshot: Snapshot
    commit: str
    runs: dict[str, Summary]
    oldest_first: list[Summary]


def listing_of(snapshot: Snapshot, old: Listing | None) -> Listing:
    state, active = apart(snapshot.world.state), snapshot.world.active
    runs, ordered = (dict(old.runs), list(old.oldest_first)) if old else ({}, [])
    changed = [each.run for each in journals.differences(state.at(old.commit) if old else None, state)]
    found = readable(state, [run for run in changed if run not in active])
    found |= {run: active[run] for run in changed if run in active}
    for gone in (runs.pop(run) for run in changed if run in runs):
        del ordered[bisect_left(ordered, place(gone), key=place)]
    for run in sorted(found.values(), key=place):
        insort(ordered, run, key=place)
    runs |= found
    return Listing(snapshot, state.commit, runs, ordered)


def place(run: Summary) -> str:
    """It never changes, so a page's cursor can be one."""
    return f"{run.started_at}_{run.run}"


def apart(state: Tree) -> State:
    """The same state. A tree remembers each folder that it opens, and a snapshot's may last long."""
    assert isinstance(state, State)
    return state.at(state.commit)


def readable(state: Tree, runs: list[str]) -> dict[str, Summary]:
    """One damaged file must not take every list and stream with it. `runner verify` names it."""
    found, runs_by_path = {}, {layout.summary(run): run for run in runs}
    for path, content in state.read(runs_by_path).items():
        with suppress(RunnerError):
            found[runs_by_path[path]] = decoded(path, content)
    return found
