"""Takes a run in hand for one operation, and leaves it as it was."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from runner.api.versioning.addressing import subtask_of
from runner.core.errors import RunnerError
from runner.mission import secrets
from runner.mission.copies import copy_of, files_of
from runner.mission.ending import end
from runner.mission.job import Job
from runner.mission.opening import open_workspace
from runner.mission.terms import terms_of
from runner.reconcile.executor import Executor
from runner.reconcile.observer import Observer
from runner.reconcile.plan import Action
from runner.reconcile.progress import Silence
from runner.reconcile.world import World
from runner.run import events, opening, settling
from runner.run.budget import Purse
from runner.run.context import Run
from runner.run.halts import Failure, LeaseLost, Outage, Parked
from runner.run.state import RESUMED
from runner.run.summary import Summary
from runner.spec.secrets import of_workspace
from runner.tools.git.place import Place


class _Unmetered(Purse):
    async def reserve_time(self, seconds: float) -> None:
        """A spent budget does not keep a person from putting things right."""


@asynccontextmanager
async def opened(observer: Observer, world: World, summary: Summary) -> AsyncIterator[Job]:
    """Nothing is pushed, unless it is `claimed` too."""

    async def look() -> None:
        if await asyncio.to_thread(observer.has_news, executor.world):
            executor.world = await asyncio.to_thread(observer.observe)

    executor, run = Executor(observer, world, Silence(), look), None
    try:
        brief = await executor.brief(Action("wait", summary.mission, summary.run, ""), world)
        await secrets.unlock(brief, executor.holder.redactor)
        run = await opening.reopen(executor.holder, world.state, summary, {}, adopt=True)
        run.catalogs = lambda: [brief.pinned.catalog, executor.world.catalog]
        base = await open_workspace(run, brief.mission, world.branch_name, executor.root)
        purse = _Unmetered(run, brief.mission.budget, False)
        yield Job(run, brief, base, purse, executor.facilities, executor.surroundings(brief))
    except (Failure, Outage) as halt:
        raise RunnerError(halt.message) from halt
    except Parked as halt:
        raise RunnerError("There is no sandbox here for `setup`.", "`runner doctor` says why.") from halt
    finally:
        if run:
            run.close()
        await executor.close()
        # Steps that could not be pushed stay for the next pass on this machine.
        if not (run and run.has_pushed):
            observer.site.live.forget([executor.holder.id])


@asynccontextmanager
async def placed(job: Job, task_id: str | None, *, with_setup: bool) -> AsyncIterator[Place]:
    task = job.state.tasks[task_id] if task_id else None
    if with_setup:
        lacks = await secrets.unlock(job.brief, job.run.holder.redactor)
        needed = map(str, of_workspace(job.brief.mission.workspace))
        secrets.require({name: lacks[name] for name in needed if name in lacks}, "The workspace needs it.")
    async with await copy_of(job, await files_of(job, task), with_setup=with_setup) as copy:
        yield Place(job.shell(copy.base), task, copy, await terms_of(job, subtask_of(task)))


@asynccontextmanager
async def claimed(run: Run) -> AsyncIterator[None]:
    """A finished run gets no lease, which would revive it. Whoever takes it meanwhile fails the next push."""
    before, awaited = run.state.status, run.state.open_requests
    settling.observe_all(run)
    if not run.state.finished:
        run.emit(events.RunClaimed(run.holder.id))
    renewing = asyncio.create_task(_keep_lease(run))
    try:
        yield
    finally:
        renewing.cancel()
        if run.stopping.is_set():
            raise LeaseLost
        settling.observe_all(run)
        if not run.state.finished:
            end(run, _as_before(before, is_freed=run.state.open_requests != awaited))
        await run.sync()


def _as_before(status: object, *, is_freed: bool) -> events.RunPaused:
    """Nothing would wake a run that waits for a request which was withdrawn."""
    if not isinstance(status, events.RunPaused):
        return RESUMED
    return RESUMED if is_freed and status.phase == "Waiting" and not status.retry_at else status


async def _keep_lease(run: Run) -> None:
    while True:
        await asyncio.sleep(run.holder.lease_seconds / 3)
        with suppress(LeaseLost, RunnerError):
            await run.sync()
