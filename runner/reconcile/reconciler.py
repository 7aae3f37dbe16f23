"""One pass: observe, plan and act, until everything is done or waiting."""

import asyncio
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from runner.core import clock
from runner.core.errors import RunnerError
from runner.mission.advance import INTERRUPTED
from runner.reconcile import decisions
from runner.reconcile.executor import Executor
from runner.reconcile.observer import Observer
from runner.reconcile.plan import Action, plan
from runner.reconcile.progress import Progress
from runner.reconcile.publishing import publish_statuses
from runner.reconcile.world import World
from runner.run import events
from runner.run.journal import NewerJournal
from runner.run.state import RunState
from runner.run.summary import Summary
from runner.spec.catalog import Ref

# GitHub advises at most six pushes a minute.
PUSH_INTERVAL_SECONDS = 30
# How soon a request is shown while the rest of its run goes on.
REQUEST_DELAY_SECONDS = 1


@dataclass
class Outcome:
    world: World
    advanced: dict[str, Summary] = field(default_factory=dict)
    errors: list[RunnerError] = field(default_factory=list)


class Reconciler:
    def __init__(self, observer: Observer, world: World, progress: Progress, *, retry_now: bool) -> None:
        self._observer, self._progress, self._retry_now = observer, progress, retry_now
        self._outcome = Outcome(world)
        self._facilities = observer.site.facilities(world.wires)
        self._executor = Executor(observer, world, self._facilities, self)
        self._queue: deque[Action] = deque()
        self._running: dict[str, asyncio.Task[None]] = {}
        self._set_aside: set[str] = set()  # runs that this pass does not try again
        self._stopping = False
        self._wake = asyncio.Event()
        self._look_at = float("inf")

    async def converge(self) -> Outcome:
        first_state = self._observer.store.tree.commit
        try:
            self._look_within(self._interval)
            await self._act_on(self._outcome.world, set())
            while self._running:
                await self._work_until_next_look()
                await self._look()
        finally:
            self.stop()
            await asyncio.gather(*self._running.values(), return_exceptions=True)
            await self._close(first_state)
        return self._outcome

    def stop(self) -> None:
        """Each run in hand is checkpointed, pushed and released."""
        self._stopping = True
        self._queue.clear()
        for run in self._running:
            self._executor.stop(run, INTERRUPTED)

    def event(self, state: RunState, event: events.Event) -> None:
        self._progress.event(state, event)
        if isinstance(event.data, events.Requested):
            self._look_within(REQUEST_DELAY_SECONDS)

    def notice(self, text: str) -> None:
        self._progress.notice(text)

    async def _work_until_next_look(self) -> None:
        loop = asyncio.get_running_loop()
        while self._running and loop.time() < self._look_at:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._look_at):
                    await self._wake.wait()
            self._wake.clear()
            self._reap()
            self._launch()

    async def _look(self) -> None:
        busy = set(self._running)
        self._look_at = float("inf")
        try:
            await self._executor.renew()
            await self._act_on(await asyncio.to_thread(self._observer.observe), busy)
        except RunnerError as error:
            if not self._running:
                raise
            self.notice(f"{error.cause} The work goes on, and is pushed later.")
        self._look_within(self._interval)

    async def _act_on(self, world: World, busy: set[str]) -> None:
        """What the world shows of a `busy` run may be out of date already."""
        site, catalog = self._observer.site, world.catalog
        self._outcome.world = world
        actions = plan(world, clock.now(), site.live.dead(), retry_now=self._retry_now)
        await self._executor.follow(world)
        for run in (world.active[id] for id in self._running if id in world.active):
            if catalog.halted or Ref("Mission", run.mission) in catalog.stalled:
                self._executor.stop(run.run, INTERRUPTED)
        for action in actions:
            if action.run in self._running and action.ending:
                self._executor.stop(action.run, action.ending)
                self._look_within(REQUEST_DELAY_SECONDS)
        blocked = busy | self._set_aside
        due = [a for a in actions if a.verb != "wait" and not (a.held or a.after or a.run in blocked)]
        self._queue = deque(() if self._stopping else due)
        self._launch()
        written_by_runs = {action.mission for action in due} | {id.rpartition("-")[0] for id in busy}
        offer = (
            site.origin,
            world.tips,
            world.specs,
            world.blueprint.root,
            world.state,
            world.active.values(),
        )
        await asyncio.gather(
            publish_statuses(self._observer.store, world, self._facilities.models.wires, written_by_runs),
            asyncio.to_thread(decisions.offer, *offer),
        )

    def _launch(self) -> None:
        world = self._outcome.world
        while self._queue and len(self._running) < world.catalog.settings.max_runs:
            action = self._queue.popleft()
            self._running[action.run] = asyncio.create_task(self._carry_out(action, world))
            self._running[action.run].add_done_callback(lambda _: self._wake.set())

    def _reap(self) -> None:
        for run in [run for run, task in self._running.items() if task.done()]:
            self._running.pop(run).result()

    async def _carry_out(self, action: Action, world: World) -> None:
        summary = None
        try:
            summary = await self._executor.carry_out(action, world)
        except NewerJournal as error:
            self.notice(f"{error.cause} {error.suggestion}")
        except RunnerError as error:
            self._outcome.errors.append(error)
        if summary:
            self._outcome.advanced[action.run] = summary
        if summary is None or summary.retry_at:
            self._set_aside.add(action.run)
        if action.verb == "supersede":
            self._look_within(REQUEST_DELAY_SECONDS)

    @property
    def _interval(self) -> float:
        return min(PUSH_INTERVAL_SECONDS, self._executor.holder.lease_seconds / 3)

    def _look_within(self, seconds: float) -> None:
        self._look_at = min(self._look_at, asyncio.get_running_loop().time() + seconds)
        self._wake.set()

    async def _close(self, first_state: str) -> None:
        store = self._observer.store
        await self._facilities.close()
        self._executor.holder.close()
        if store.tree.commit != first_state:
            store.link.remember("state", store.tree.commit)
