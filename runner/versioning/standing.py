"""A run's repository as its journal has it: the bench that an operation starts from, and what it leaves."""

from contextlib import suppress
from datetime import datetime

from runner.git.objects import Objects
from runner.git.process import GitError
from runner.run import events
from runner.run.state import RunState
from runner.run.task import Task
from runner.versioning import aligning, carrying
from runner.versioning.bench import Bench, Terms
from runner.versioning.upstream import RESULTS, Upstream
from runner.workspace.changes import Changes
from runner.workspace.repo import Repo, folder_of
from runner.workspace.source import Source


def bench_of(state: RunState, task: Task | None, source: Source, terms: Terms) -> Bench:
    """Of a task's copy, or of what the run has merged. It may block."""
    ground, objects = state.ground, Objects(source.repository)
    fetch_borrowed(state, source)
    base = objects.tree(ground.base)
    repo = (task.git if task else ground.git) or aligning.first(base, ground.base)
    files = objects.edited(base, task.start | task.files if task else state.files)
    own = filter(None, [RESULTS + state.id, ground.pinned.branch if ground.pinned else None])
    upstream = Upstream(None if ground.pinned and ground.pinned.listing else source.link, own)
    bench = Bench(objects, upstream, terms, repo, files, ground.commits)
    aligning.align(bench, ground.base, ground.tip, state.trailer)
    return bench


def started(state: RunState) -> int:
    return int(datetime.fromisoformat(state.started_at).timestamp())


def left_by(bench: Bench, state: RunState) -> events.GitState:
    ground = state.ground
    has_travelled = set(ground.objects)
    borrowed = dict.fromkeys(filter(None, [ground.base, ground.tip, *bench.borrowed]))
    return events.GitState(
        bench.repo,
        bench.made,
        [each for each in carrying.needed(bench) if each not in has_travelled],
        [each for each in borrowed if each not in ground.borrowed],
    )


def fetch_borrowed(state: RunState, source: Source) -> None:
    """One that was pushed over may be gone, which matters only to an operation that needs it."""
    ground = state.ground
    commits = [*ground.borrowed, *filter(None, [ground.tip])]
    wanted = {f"borrowed/{index}": commit for index, commit in enumerate(commits)}
    try:
        source.link.fetch(wanted, tags=False)
    except GitError:
        source.link.refs("HEAD")  # raises if the remote is only out of reach
        for name, commit in wanted.items():
            with suppress(GitError):
                source.link.fetch({name: commit}, tags=False)


def worktree_files(state: RunState, repo: Repo, source: Source) -> Changes:
    """Of the other worktrees, from the root of the workspace. It may block."""
    fetch_borrowed(state, source)
    return {
        (folder_of(name) + path).rstrip("/"): entry
        for name, each in repo.worktrees.items()
        if each.tree
        for path, entry in (source.repository.all_entries(each.tree) | each.changes).items()
        if entry
    }
