"""Lets the `git` that commands run show what the tool shows."""

import asyncio
from dataclasses import replace

from runner.git.gitdir import Index
from runner.run.shell import Shell
from runner.run.task import Task
from runner.versioning import standing
from runner.versioning.bench import Terms
from runner.workspace.copy import Copy
from runner.workspace.folder import Folder
from runner.workspace.repo import WORKTREES, folder_of

_STOPPED_AT = {"rebase": "REBASE_HEAD", "cherry_pick": "CHERRY_PICK_HEAD"}


async def mirrored(shell: Shell, task: Task | None, copy: Copy) -> Shell:
    """For the next command in that copy."""
    state, folder = shell.run.state, await copy.folder()
    ground, repo = state.ground, task.git if task else state.ground.git
    if not (repo or ground.tip) and ground.base == copy.base.revision:
        return shell
    # An edit can end a stash's conflict. All else takes an operation, or a move of the ground.
    worktrees = repo.worktrees.items() if repo else ()
    edits = [copy.entry(folder_of(name) + path) for name, each in worktrees for path in each.conflicts]
    if folder.links.shown != (now := (repo and repo.operations, ground.base, ground.tip, edits)):
        await asyncio.to_thread(_write, shell, task, folder)
        folder.links.shown = now
    folder.links.mend(name for name, _ in worktrees)
    return replace(shell, readable=[folder.links.git_dir.path])


def _write(shell: Shell, task: Task | None, folder: Folder) -> None:
    state, git_dir = shell.run.state, folder.links.git_dir
    bench = standing.bench_of(state, task, shell.run.source, Terms(standing.started(state)))
    git_dir.write_shared(bench.objects, bench.repo.stashes, WORKTREES)
    for name in bench.repo.worktrees:
        bench.enter(name)
        here, sequence = bench.here, bench.here.sequence
        heads = {
            file: sequence.todo[0] if sequence and sequence.kind == kind else None
            for kind, file in _STOPPED_AT.items()
        }
        index = Index(here.index, {path: each.sides for path, each in here.conflicts.items()})
        git_dir.write_own(bench.objects, name, heads | {"HEAD": here.head}, index)
