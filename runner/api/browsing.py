"""A run's files at any checkpoint."""

import asyncio
import posixpath
from dataclasses import dataclass

from runner.api.looking import find_run, history
from runner.core import clock
from runner.core.errors import Damaged, Gone, NotFound, RunnerError, UsageError
from runner.git.repository import SUBMODULE, Entry, mode_of, oid_of
from runner.mission.opening import base_of
from runner.mission.steps import LONE
from runner.reconcile.observer import Observer
from runner.reconcile.offline import recall
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.run import checkpoint, events, timeline
from runner.run.segments import Stored
from runner.run.state import RunState
from runner.run.summary import Summary
from runner.run.timeline import Point
from runner.spec.kinds import Mission
from runner.spec.problems import did_you_mean
from runner.state.store import Store
from runner.workspace.changes import Changes
from runner.workspace.source import Base, Source


@dataclass(frozen=True)
class View:
    base: Base
    changes: Changes

    def tree(self, under: str) -> dict[str, Entry]:
        prefix = "" if (folder := posixpath.normpath(under)) == "." else f"{folder}/"
        entries = sorted(({**self.base.entries} | self.changes).items())
        found = {path: entry for path, entry in entries if entry and f"{path}/".startswith(prefix)}
        if prefix and not found:
            raise NotFound(f"There is no {under} in the workspace.", "Give a path from its root.")
        return found

    def read(self, path: str) -> bytes:
        entry = self.base.entry(posixpath.normpath(path), self.changes)
        if not entry or mode_of(entry) == SUBMODULE:
            raise NotFound(
                f"There is no file {path} in the workspace.", "`runner workspace tree` lists them."
            )
        return self.base.source.read(entry)

    def diff(self) -> bytes:
        return asyncio.run(self.base.diff(self.changes, "--binary"))


def view(site: Site, name: str, at: str | None, *, offline: bool) -> View:
    observer = Observer(site)
    world = recall(site) if offline else observer.observe()
    return view_at(observer, world, find_run(world, name), at, offline=offline)


def view_at(observer: Observer, world: World, run: Summary, at: str | None, *, offline: bool = False) -> View:
    stored = history(observer.site, world, with_files(run))
    files, store = timeline.files_at(stored, find_point(stored, at)), None if offline else observer.store
    return view_of(stored.state, files, source_of(observer, run, stored.state, offline=offline), store)


def source_of(observer: Observer, run: Summary, state: RunState, *, offline: bool) -> Source:
    site, source = observer.site, state.started.source
    token = pinned_mission(observer, run).workspace.token if "repository" in source and not offline else None
    return site.sources(site.cache).of(source, token)


def view_of(state: RunState, files: timeline.Files, source: Source, store: Store | None) -> View:
    """Without a store, nothing is fetched."""
    if store:
        checkpoint.restore(state, store, source)
        require_contents(state, files, source)
    elif not is_here(state, files, source):
        raise RunnerError(f"This machine lacks the files of {state.id}.", "Run this once without --offline.")
    return View(asyncio.run(base_of(source, state.ground, files.base)), files.changes)


def is_here(state: RunState, files: timeline.Files, source: Source) -> bool:
    return source.repository.find(files.base) is not None and not _lacks_contents(state, files, source)


def log(site: Site, world: World, name: str) -> list[timeline.Checkpoint]:
    """The checkpoints and the snapshots, in order."""
    stored = history(site, world, find_run(world, name))
    rows = list(timeline.checkpoints(stored))
    for event in stored.events:
        if isinstance(named := event.data, events.Snapshotted):
            what = f"snapshot by {named.principal}"
            rows.append(timeline.Checkpoint(named.name, named.seq, event.time, named.task, None, what, []))
    return sorted(rows, key=lambda row: row.seq)


def with_files(run: Summary) -> Summary:
    if not run.has_files(clock.later(0)):
        why = f"expired at {run.expires_at}" if run.expires_at else "were not kept"
        raise Gone(f"The files of {run.run} {why}.", f"`runner logs {run.run}` still has its steps.")
    return run


def pinned_mission(observer: Observer, run: Summary) -> Mission:
    """As the run knows it, whatever has become of the spec since."""
    if mission := observer.revision(run.revision).blueprint.catalog.missions.get(run.mission):
        return mission
    raise RunnerError(
        f"The specs that {run.run} is pinned to do not load.", "Use the runner that started it."
    )


def require_contents(state: RunState, files: timeline.Files, source: Source) -> None:
    if _lacks_contents(state, files, source):
        raise Damaged(
            f"{checkpoint.place_of(state)[0]} on the remote lacks the files of {state.id}.",
            "Try again. If the repository was moved, push refs/runner/* from the old one.",
        )


def _lacks_contents(state: RunState, files: timeline.Files, source: Source) -> bool:
    listing = state.ground.pinned.listing if state.ground.pinned else None
    entries = filter(None, [*files.changes.values(), listing])
    return any(source.repository.find(oid_of(each)) is None for each in entries if mode_of(each) != SUBMODULE)


def find_point(stored: Stored, at: str | None) -> Point:
    """Without a name, the newest files: a lone agent's own, or what a team has merged."""
    state = stored.state
    if not (state.rounds or any(isinstance(each.data, events.SetupRan) for each in stored.events)):
        raise UsageError(
            f"{state.id} has no files, since it has not begun.", f"See `runner show {state.id}`."
        )
    if at is None:
        task = state.tasks.get(LONE)
        is_at_work = task and task.round == state.round.number and LONE not in state.round.answers
        return Point(len(stored.events), LONE if is_at_work else None)
    points = {each.at: Point(each.seq, each.task) for each in timeline.checkpoints(stored)}
    points |= {label: Point(each.seq, each.task) for label, each in state.ground.snapshots.items()}
    if at not in points:
        advice = did_you_mean(at, state.ground.snapshots, f"`runner workspace log {state.id}` lists them.")
        raise NotFound(f"{state.id} has no checkpoint or snapshot {at!r}.", advice)
    return points[at]
