"""The operations that only look. They take no run in hand, and need no spec."""

import asyncio

from runner.api.browsing import is_here, source_of, with_files
from runner.api.looking import find_run, history
from runner.api.versioning.addressing import task_of
from runner.core.errors import RunnerError, UsageError
from runner.mission.opening import base_of
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.run import checkpoint
from runner.run.state import RunState
from runner.run.timeline import Files
from runner.versioning import operations, standing
from runner.versioning.bench import Json, Terms
from runner.versioning.protocol import Request
from runner.versioning.upstream import Upstream
from runner.workspace.source import Source


def look(
    site: Site, name: str, request: Request, task: str | None = None, recalled: World | None = None
) -> Json:
    """With a `recalled` world, nothing is fetched."""
    return looks(site, name, [request], task, recalled)[0]


def looks(
    site: Site, name: str, requests: list[Request], task: str | None = None, recalled: World | None = None
) -> list[Json]:
    """All of one moment, for which the journal is read once."""
    observer = Observer(site)
    world = recalled or observer.observe()
    summary = with_files(find_run(world, name))
    stored = history(site, world, summary)
    state, task = stored.state, task_of(stored, task)
    source = source_of(observer, summary, state, offline=bool(recalled))
    if not recalled:
        checkpoint.restore(state, observer.store, source)
    elif any(each.arguments.keys() & {"branch", "tag"} for each in requests):
        raise UsageError("Only the remote knows its branches and tags.", "Leave out --offline.")
    elif not _is_here(state, source):
        raise RunnerError(f"This machine lacks the files of {state.id}.", "Run this once without --offline.")
    asyncio.run(base_of(source, state.ground, state.ground.base))
    bench = standing.bench_of(
        state, state.tasks[task] if task else None, source, Terms(standing.started(state))
    )
    if recalled:
        bench.upstream = Upstream(None)
    return [operations.look(bench, each) for each in requests]


def _is_here(state: RunState, source: Source) -> bool:
    ground = state.ground
    commits = filter(None, [ground.tip, *ground.borrowed])
    return (
        is_here(state, Files(ground.base, ground.tip, {}), source)
        and all(source.find(entry) is not None for entry in ground.blobs)
        and all(source.repository.find(commit) is not None for commit in commits)
    )
