"""One pass: observe, plan and act, until everything is done or waiting."""

import asyncio
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from runner.core import clock
from runner.core.errors import RunnerError
from runner.forge.base import Forge
from runner.forge.finding import NoToken
from runner.mission.advance import INTERRUPTED
from runner.reconcile.executor import Executor
from runner.reconcile.observer import Observer
from runner.reconcile.offering import offer
from runner.reconcile.plan import Action, plan
from runner.reconcile.progress import Progress
from runner.reconcile.publishing import publish_statuses
from runner.reconcile.turn import LeftToAnother, Turn
from runner.reconcile.world import World
from runner.run import events
from runner.run.holder import Shift
from runner.run.journal import NewerJournal
from runner.run.state import RunState
from runner.run.summary import Summary
from runner.spec.catalog import Ref

# GitHub advises at most six pushes a minute.
PUSH_INTERVAL_SECONDS = 30
# How soon a request is shown while the rest of its run goes on, and how soon a successor starts.
SOON_SECONDS = 1


@dataclass
class Outcome:
    world: World
    advanced: dict[str, Summary] = field(default_factory=dict)
    left: list[str] = field(default_factory=list)  # the runs that this runner could not take
    errors: dict[str, RunnerError] = field(default_factory=dict)  # by run, or by what was being published


class Reconciler:
    def __init__(
        self,
        observer: Observer,
        world: World,
        progress: Progress,
        *,
        retry_now: bool,
        shift: Shift | None = None,
    ) -> None:
        self._observer, self._progress, self._retry_now = observer, progress, retry_now
        self._outcome = Outcome(world)
        self._executor = Executor(observer, world, self, self._look_now, shift)
        self._queue: deque[Action] = deque()
        self._turns: dict[Turn, asyncio.Task[None]] = {}
        self._set_aside: set[str] = set()  # runs that this pass does not try again
        self._stopping = False
        self._wake = asyncio.Event()
        self._look_at = self._renew_at = float("inf")
        self._lookers: list[asyncio.Future[None]] = []
        self._notices: set[str] = set()

    async def converge(self) -> Outcome:
        store, first_tip = self._observer.store, self._observer.store.tip
        try:
            self._renew_within(self._interval)
            await self._act_on(self._outcome.world, busy=[])
            while self._turns:
                await self._work_until_next_look()
                await self._look()
        finally:
            self.stop()
            await asyncio.gather(*self._turns.values(), return_exceptions=True)
            await self._executor.close()
            if store.tip != first_tip:
                store.link.remember("state", store.tip)
        return self._outcome

    def stop(self) -> None:
        """Each run in hand is checkpointed, pushed and released."""
        self._stopping = True
        self._queue.clear()
        _release(self._lookers)
        for turn in self._turns:
            turn.stop(INTERRUPTED)

    def event(self, state: RunState, event: events.Event) -> None:
        self._progress.event(state, event)
        if isinstance(event.data, events.Requested):
            self._renew_within(SOON_SECONDS)

    def notice(self, text: str) -> None:
        if text not in self._notices:
            self._notices.add(text)
            self._progress.notice(text)

    async def _look_now(self) -> None:
        if not self._stopping:
            self._lookers.append(looker := asyncio.get_running_loop().create_future())
            self._look_within(0)
            await looker

    async def _work_until_next_look(self) -> None:
        loop = asyncio.get_running_loop()
        while self._turns and loop.time() < self._look_at:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._look_at):
                    await self._wake.wait()
            self._wake.clear()
            for turn in [turn for turn, task in self._turns.items() if task.done()]:
                self._turns.pop(turn).result()
            self._launch()

    async def _look(self) -> None:
        busy, lookers = list(self._turns), list(self._lookers)
        self._look_at = float("inf")
        try:
            if self._renew_at <= asyncio.get_running_loop().time():
                self._renew_at = float("inf")
                await asyncio.gather(*(turn.renew() for turn in busy))
                self._renew_within(self._interval)
            world = await asyncio.to_thread(self._observer.observe)
        except RunnerError as error:
            _release(lookers, error)
            if self._turns:
                self.notice(f"{error.cause} The work goes on, and is pushed later.")
            else:
                self._outcome.errors["observing"] = error
        else:
            await self._act_on(world, busy, lookers)
        self._lookers = [looker for looker in self._lookers if not looker.done()]
        self._look_at = min(self._look_at, self._renew_at)

    async def _act_on(
        self, world: World, busy: list[Turn], lookers: Iterable[asyncio.Future[None]] = ()
    ) -> None:
        """What the world shows of a `busy` run may be out of date already."""
        self._outcome.world = self._executor.world = world
        actions = plan(
            world,
            clock.now(),
            self._observer.site.live.dead(),
            self._executor.holder.books,
            retry_now=self._retry_now,
        )
        endings = {action.run: action.ending for action in actions}
        for turn in busy:
            if world.catalog.halted or Ref("Mission", turn.action.mission) in world.catalog.stalled:
                turn.stop(INTERRUPTED)
            elif ending := endings.get(turn.action.run):
                turn.stop(ending)
                self._look_within(SOON_SECONDS)
            turn.follow()
        _release(lookers)
        blocked = self._set_aside | {turn.action.run for turn in busy}
        due = [a for a in actions if a.verb != "wait" and not (a.held or a.after or a.run in blocked)]
        self._queue = deque(() if self._stopping else due)
        self._launch()
        await self._publish(world, but={action.mission for action in [*due, *(turn.action for turn in busy)]})

    async def _publish(self, world: World, but: set[str]) -> None:
        """A failure here holds up no run."""
        wires = self._executor.facilities.models.wires
        jobs = {
            "statuses": asyncio.create_task(publish_statuses(self._observer.store, world, wires, but)),
            "requests": asyncio.create_task(self._offer(world)),
        }
        for name, job in jobs.items():
            self._outcome.errors.pop(name, None)
            try:
                await job
            except RunnerError as error:
                self._outcome.errors[name] = error

    async def _offer(self, world: World) -> None:
        observer = self._observer

        def forge() -> Forge | None:
            with suppress(NoToken):
                return observer.forge(world)
            return None

        await asyncio.to_thread(
            offer,
            observer.site.origin,
            world,
            forge,
            lambda commit: observer.revision(commit).blueprint.catalog,
        )
        if isinstance(fault := world.forge_fault, NoToken):
            self.notice(f"Pull requests are left to another runner. {fault.cause} {fault.suggestion}")
        elif fault:
            raise fault

    def _launch(self) -> None:
        while self._queue and len(self._turns) < self._outcome.world.catalog.settings.max_runs:
            turn = Turn(self._executor, self._queue.popleft())
            self._turns[turn] = asyncio.create_task(self._carry_out(turn))
            self._turns[turn].add_done_callback(lambda _: self._wake.set())

    async def _carry_out(self, turn: Turn) -> None:
        run, summary = turn.action.run, None
        try:
            summary = await turn.carry_out()
        except (LeftToAnother, NewerJournal) as reason:
            self._outcome.left.append(run)
            self.notice(str(reason))
        except RunnerError as error:
            self._outcome.errors[run] = error
        if summary:
            self._outcome.advanced[run] = summary
        if summary is None or summary.retry_at:
            self._set_aside.add(run)
        if turn.action.verb in ("supersede", "update"):
            self._look_within(SOON_SECONDS)

    @property
    def _interval(self) -> float:
        return min(PUSH_INTERVAL_SECONDS, self._executor.holder.lease_seconds / 3)

    def _renew_within(self, seconds: float) -> None:
        self._renew_at = min(self._renew_at, asyncio.get_running_loop().time() + seconds)
        self._look_within(seconds)

    def _look_within(self, seconds: float) -> None:
        self._look_at = min(self._look_at, asyncio.get_running_loop().time() + seconds)
        self._wake.set()


def _release(lookers: Iterable[asyncio.Future[None]], error: RunnerError | None = None) -> None:
    for looker in (looker for looker in lookers if not looker.done()):
        if error:
            looker.set_exception(error)
        else:
            looker.set_result(None)
