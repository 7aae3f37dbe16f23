"""Copies of a run's files, with what `setup` made. Only merged files get its secrets and network."""

import asyncio
from functools import partial
from pathlib import Path

from runner.core.clock import stopwatch
from runner.core.text import clip
from runner.mission.job import KEPT_OUTPUT_CHARS, Job
from runner.run import events
from runner.run.halts import Failure
from runner.run.task import Task
from runner.spec.kinds import Secret, Workspace
from runner.spec.kinds.secret import revealed
from runner.workspace.changes import Changes
from runner.workspace.copy import Copy
from runner.workspace.ignore import is_unstorable, keeper
from runner.workspace.merge import changes_to
from runner.workspace.placing import Placer, placeable
from runner.workspace.repo import WORKTREES
from runner.workspace.setup import Setup, SetupCache, input_matcher
from runner.workspace.source import Base


class ChangedSetupFailed(Failure):
    """On files that an agent can mend."""


async def copy_of(job: Job, changes: Changes, *, with_setup: bool = True, for_checks: bool = False) -> Copy:
    workspace, base, setup = job.brief.mission.workspace, await job.merged_base(), None
    if runs_commands := job.stage.runs_commands:
        # Every agent takes a copy before it asks a model, so this stops a run before it costs anything.
        await job.shell(base).require_sandbox()
    changes = changes_to(base, job.base) | changes
    if runs_commands and with_setup and workspace.setup:
        if refusal := await job.shell(base).refusal("setup", "setup", {"commands": workspace.setup}):
            raise Failure("SetupRejected", refusal)
        is_outdated = for_checks and _needs_new_setup(workspace, base.difference(changes))
        setup = await _setup(job, base, _placeable(changes) if is_outdated else None)
    files = _placeable(changes) | job.state.ground.material_files
    return Copy(base, files, job.facilities.scratch, setup, keeper(job.brief.mission.artifacts))


async def files_of(job: Job, task: Task | None) -> Changes:
    """A task's, or those that were merged, with the folders of any other worktrees."""
    state = job.state
    files, repo = (task.start | task.files, task.git) if task else (state.files, state.ground.git)
    if not repo or len(repo.worktrees) == 1:
        return files
    from runner.versioning.standing import worktree_files

    named: Changes = {f"{WORKTREES}/{name}": None for name in repo.worktrees if name}
    return files | named | await asyncio.to_thread(worktree_files, state, repo, job.run.source)


def _placeable(changes: Changes) -> Changes:
    """A commit made by hand can name what git would never write."""
    return {
        path: entry
        for path, entry in changes.items()
        if not any(name in ("", ".", "..") or is_unstorable(name) for name in path.split("/"))
    }


def _needs_new_setup(workspace: Workspace, changes: Changes) -> bool:
    """So that checks see the dependencies that would be delivered. That takes hosts to get them from."""
    return bool(workspace.network) and any(map(input_matcher(workspace), changes))


async def _setup(job: Job, base: Base, unmerged: Changes | None) -> Setup:
    spec: Workspace = job.brief.mission.workspace
    cache = job.facilities.setups
    if unmerged is not None:
        plain = {name: value for name, value in spec.setup_env.items() if not isinstance(value, Secret)}
        # A cache of its own, which goes with the pass: what these files make is given to no others.
        spec, cache = spec.model_copy(update={"setup_env": plain}), SetupCache(job.facilities.scratch.take())
    return Setup(cache, base, spec, await job.shell(base).sandbox(), partial(_run, job, base, spec, unmerged))


async def _run(job: Job, base: Base, spec: Workspace, unmerged: Changes | None, folder: Path) -> None:
    is_merged = unmerged is None
    if unmerged:
        placer = Placer(folder, base, await base.checkout())
        await asyncio.to_thread(placer.place, placeable(base, {}, unmerged))
    env = revealed(spec.setup_env)
    for command in spec.setup:
        elapsed = stopwatch()
        outcome = await job.shell(base).execute(
            command, folder, spec.setup_timeout, env=env, network=is_merged
        )
        output = clip(outcome.output, KEPT_OUTPUT_CHARS)
        job.run.emit(events.SetupRan(command, outcome.exit_code, output, elapsed()))
        if outcome.exit_code != 0:
            failure = Failure if is_merged else ChangedSetupFailed
            raise failure("SetupFailed", f"`{command}` failed:\n{clip(outcome.output, 1500).strip()}")
