"""A shell among a run's files, in a copy that is thrown away. Nothing of it is pushed."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

from runner.api.browsing import find_point, require_contents, with_files
from runner.api.looking import find_run, history
from runner.core.errors import RunnerError
from runner.mission import secrets
from runner.mission.copies import copy_of
from runner.mission.job import Job
from runner.mission.opening import base_of, open_workspace
from runner.reconcile.executor import Executor
from runner.reconcile.observer import Observer
from runner.reconcile.plan import Action
from runner.reconcile.progress import Progress
from runner.reconcile.site import Site
from runner.run import checkpoint, timeline
from runner.run.budget import Purse
from runner.run.context import Run
from runner.run.halts import Failure, Outage, Parked
from runner.run.shell import Shell
from runner.spec.secrets import of_workspace
from runner.workspace.changes import Changes

ResultT = TypeVar("ResultT")


async def shell(site: Site, name: str, at: str | None, script: str, progress: Progress) -> int:
    async def attach(commands: Shell, folder: Path) -> int:
        if not (sandbox := await commands.sandbox()).confined:
            progress.notice("There is no sandbox here: the agents' files can reach all that you can.")
        return await sandbox.attach(await commands.command(script, folder, math.inf))

    async with entered(site, name, at, progress) as (job, changes):
        return await in_copy(job, changes, attach, progress.notice)


@asynccontextmanager
async def entered(
    site: Site, name: str, at: str | None, progress: Progress
) -> AsyncIterator[tuple[Job, Changes]]:
    observer = Observer(site)
    world = observer.observe()
    summary = with_files(find_run(world, name))
    stored = history(site, world, summary)
    files = timeline.files_at(stored, find_point(stored, at))
    executor = Executor(observer, world, progress)
    run = Run(executor.holder, stored, {})
    try:
        brief = await executor.brief(Action("wait", summary.mission, summary.run, ""), world)
        lacks = await secrets.unlock(brief, site.redactor)
        needed = map(str, of_workspace(brief.mission.workspace))
        secrets.require({name: lacks[name] for name in needed if name in lacks}, "The workspace needs it.")
        checkpoint.restore(run.state, observer.store, run.source)
        require_contents(run.state, files, run.source)
        source = (await open_workspace(run, brief.mission, world.branch_name, executor.root)).source
        base, purse = (
            await base_of(source, run.state.ground, files.base),
            Purse(run, brief.mission.budget, False),
        )
        run.catalogs = lambda: [brief.pinned.catalog, world.catalog]
        yield Job(run, brief, base, purse, executor.facilities, executor.surroundings(brief)), files.changes
    except (Failure, Outage) as halt:
        raise RunnerError(halt.message) from halt
    finally:
        run.close()
        await executor.close()
        site.live.forget([executor.holder.id])


async def in_copy(
    job: Job,
    changes: Changes,
    use: Callable[[Shell, Path], Awaitable[ResultT]],
    notice: Callable[[str], None],
) -> ResultT:
    async def attempt(*, with_setup: bool) -> ResultT:
        async with await copy_of(job, changes, with_setup=with_setup) as copy:
            return await use(job.shell(copy.base), (await copy.folder()).root)

    try:
        return await attempt(with_setup=True)
    except (Failure, Parked) as halt:
        # That may be just what the person came to look into.
        why = halt.message if isinstance(halt, Failure) else "It needs approval, for lack of a sandbox."
        notice(f"This copy lacks what `setup` makes. {why}")
        return await attempt(with_setup=False)
