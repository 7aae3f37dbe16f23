"""A fleet's worker: it makes a pass while Temporal has runs for it, and touches no remote in between."""

import asyncio
import time
import traceback
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from runner import fleet
from runner.api.reconciling import free_memory, prepare, stop_on_signals
from runner.core import readiness
from runner.core.errors import RunnerError
from runner.core.text import plural
from runner.fleet import routing
from runner.fleet.messages import Report, Ticket
from runner.fleet.worker import Worker
from runner.git.process import GitError
from runner.reconcile.observer import Observer
from runner.reconcile.progress import Progress
from runner.reconcile.site import Site
from runner.reconcile.teams import require_teams
from runner.sandbox.containers.records import Records
from runner.spec.catalog import Catalog

IDLE_SECONDS = 60
LONGEST_PASS_SECONDS = 3600  # a pass keeps what it has read, so a fresh one takes the new runs from then on


@dataclass(eq=False)
class _Pass:
    worker: Worker
    catalog: Catalog
    url: str
    containers: Records
    ended: asyncio.Task[None]
    began: float = field(default_factory=time.monotonic)


class Working:
    def __init__(self, inside: Path, progress: Progress, teams: Collection[str] = ()) -> None:
        self._inside, self._progress, self._teams = inside, progress, teams
        self._passes: list[_Pass] = []
        self._opening: asyncio.Task[_Pass] | None = None
        self._preparing: Site | None = None
        self._stopped = asyncio.Event()
        self._used_at = time.monotonic()

    async def run(self, queues: Sequence[str], slots: int | None) -> bool:
        """Until a signal comes. Says whether the SDK has shut down, which takes Temporal's answer."""
        fleet.require_extra()
        from runner.fleet.temporal.polling import Polling

        polling = Polling(self._advance, self._progress.notice)
        stop_on_signals(self._stop, self._progress)
        try:
            first = await self._current()
        except GitError:
            if self._stopped.is_set():
                return True
            raise
        try:
            require_teams(first.catalog, self._teams)
            settings = first.catalog.settings
            name, slots = routing.fleet_of(first.url, settings), slots or settings.max_runs
            await polling.start([f"{name}/{queue}" for queue in queues], slots)
            self._progress.notice(
                f"Worker {polling.connection.identity} of the fleet {name} at {polling.connection.address} "
                f"has {plural(slots, 'slot')} for {', and for '.join(f'the queue {q}' for q in queues)}."
            )
            readiness.announce()
            while not await self._stops_within(IDLE_SECONDS / 4):
                self._retire_passes()
                if not self._passes:
                    await self._patrol(first.containers)
            polling.stop()
        finally:
            self._stopped.set()
            await asyncio.gather(*filter(None, [self._opening]), return_exceptions=True)
            for each in self._passes:
                each.worker.leave()
            await asyncio.gather(*(each.ended for each in self._passes))
        return await polling.close()

    def _stop(self) -> None:
        self._stopped.set()
        if self._preparing:
            self._preparing.abandon()

    async def _stops_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopped.wait(), seconds)
        return self._stopped.is_set()

    def _retire_passes(self) -> None:
        now = time.monotonic()
        for each in self._passes:
            is_unused = each.worker.is_idle and now - self._used_at > IDLE_SECONDS
            if is_unused or now - each.began > LONGEST_PASS_SECONDS:
                each.worker.retire()
        if any(each.ended.done() for each in self._passes):
            self._passes = [each for each in self._passes if not each.ended.done()]
            free_memory()

    async def _patrol(self, containers: Records) -> None:
        """A pass looks after them from its start, so it is enough to open one."""
        try:
            if containers.has_new_trouble() or any(each.untold for each in containers.all()):
                await self._current()
        except Exception as error:
            self._tell_of(error)

    async def _advance(self, ticket: Ticket) -> Report:
        try:
            current = None if self._stopped.is_set() else await self._current()
            if not (current and current.worker.is_open):
                return Report(0)
            turn = asyncio.create_task(current.worker.advance(ticket))
            await asyncio.wait([turn, current.ended], return_when=asyncio.FIRST_COMPLETED)
            if turn.done() and not turn.cancelled():
                return turn.result()
            turn.cancel()
        except Exception as error:
            self._tell_of(error)
        finally:
            self._used_at = time.monotonic()
        return Report(setback="fault")

    async def _current(self) -> _Pass:
        if self._passes and self._passes[-1].worker.is_open:
            return self._passes[-1]
        if not self._opening or self._opening.done():
            self._opening = asyncio.create_task(self._open())
        return await asyncio.shield(self._opening)

    async def _open(self) -> _Pass:
        """A new site each time, so that git's settings and the specs' are read afresh."""
        with ExitStack() as stack:
            self._preparing = site = stack.enter_context(Site(self._inside))
            world = await prepare(observer := Observer(site), self._progress)
            self._preparing = None
            worker = Worker(observer, world, self._progress, teams=self._teams)
            ended = asyncio.create_task(self._converge(worker, stack.pop_all()))
        opened = _Pass(worker, world.catalog, site.checkout.origin.url, Records(site.cache), ended)
        self._passes.append(opened)
        return opened

    async def _converge(self, worker: Worker, site: ExitStack) -> None:
        try:
            with site:
                await worker.converge()
        except Exception as error:
            self._tell_of(error)
        finally:
            worker.retire()

    def _tell_of(self, error: Exception) -> None:
        if isinstance(error, RunnerError):
            self._progress.notice(f"{error.cause} {error.suggestion}".strip())
        else:
            self._progress.notice("".join(traceback.format_exception(error)).rstrip())
