"""One pass: observe, plan and act, until everything is done or waiting."""

import asyncio
import operator
from collections import Counter, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from runner.core import clock
from runner.core.batch import Batcher
from runner.core.errors import RunnerError
from runner.core.tasks import task_group
from runner.forge.finding import NoToken
from runner.mission.advance import INTERRUPTED
from runner.reconcile import gating
from runner.reconcile.alarm import Alarm
from runner.reconcile.executor import Executor
from runner.reconcile.intake import Intake
from runner.reconcile.observer import Observer
from runner.reconcile.offering import offer
from runner.reconcile.outbound import Outbound
from runner.reconcile.patrol import patrol
from runner.reconcile.plan import Action, next_wake, plan
from runner.reconcile.polling import Polling
from runner.reconcile.progress import Progress
from runner.reconcile.publishing import drop_expired, publish_statuses
from runner.reconcile.teams import team_of
from runner.reconcile.turn import LeftToAnother, Turn
from runner.reconcile.world import World
from runner.run import events
from runner.run.holder import Shift
from runner.run.journal import NewerJournal
from runner.run.state import RunState
from runner.run.summary import Summary
from runner.state.records import unreadable

# GitHub advises at most six pushes a minute.
PUSH_INTERVAL_SECONDS, FOLLOWED_PUSH_SECONDS = 30, 10
# How soon a request is shown while the rest of its run goes on, and how soon a successor starts.
SOON_SECONDS = 1
# How often a pass asks the forge again. A CI job's token has 1,000 requests an hour on GitHub.
WATCH_POLL_SECONDS, SHIFT_POLL_SECONDS = 60, 300
KEPT_FOR_A_PASS = {"signing", "state_remote", "lease", "forge", "relay", "pushes_per_minute"}  # of Settings
PARTING_SECONDS = 10
MAX_IDLE_TURNS = 10  # of one run, after which it is left to the next pass


@dataclass
class Outcome:
    world: World
    advanced: dict[str, Summary] = field(default_factory=dict)
    left: dict[str, str] = field(default_factory=dict)  # why this runner could not take a run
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
        is_watching: bool = False,
        only: Collection[str] | None = None,
        is_followed: bool = False,
        teams: Collection[str] = (),
    ) -> None:
        """Slots and events that come during a pass are taken only if something else ends the pass.

        With `only`, it works on those runs and on what they replace, and takes in nothing.
        With `is_followed`, events are pushed sooner, for those who read them through a gateway.
        With `teams`, it leaves all other runs to another runner.
        """
        self._observer, self._progress, self._retry_now = observer, progress, retry_now
        self._outcome = Outcome(world)
        self._executor = Executor(observer, world, self, self._look_now, shift)
        observer.store.spacing.patience = world.catalog.settings.lease / 10
        self._queue: deque[Action] = deque()
        self._turns: dict[Turn, asyncio.Task[Summary | None]] = {}
        self._working = 0
        # What only a watched pass tries again, and from when. A run that cannot go on may still be ended.
        self._set_aside: dict[tuple[str, bool], str] = {}
        self._is_watching, self._settings = is_watching, world.catalog.settings
        self._endings: Counter[object] = Counter()
        self._stopping = False
        self._next_look, self._next_renewal = Alarm(), Alarm()
        self._lookers: list[asyncio.Future[None]] = []
        self._peeks: Batcher[None, bool] = Batcher(
            lambda askers: [observer.has_news(self._executor.world)] * len(askers)
        )
        self._publishing = asyncio.Lock()
        self._notices: set[str] = set()
        self._only, self._is_followed, self._teams = only, is_followed, teams
        self._awaited: set[str | None] = set()  # runs whose end lets another begin
        poll_seconds = WATCH_POLL_SECONDS if is_watching else SHIFT_POLL_SECONDS if shift else None
        self._gatekeeper = gating.Gatekeeper(observer)
        self._intake = Intake(observer, self._gatekeeper, self.notice, poll_seconds)
        self._taking_in: asyncio.Task[None] | None = None
        self._outbound = Outbound(self._executor.holder, self.notice, retry_now=retry_now)
        self._executor.on_queued = lambda: self._next_look.within(self._pace)
        self._tending = 0  # worlds that are being published, or whose messages are being sent
        self._polling = Polling(observer, self.notice, self._polled, poll_seconds)
        self._looked_at = clock.now()
        self._has_news = False  # something has changed since the last look

    async def converge(self) -> Outcome:
        store, first_tip = self._observer.store, self._observer.store.tip
        try:
            async with task_group() as self._tasks:
                # Apart from the rest, so that a slow forge costs no lease.
                renewing = self._tasks.create_task(self._keep_leases())
                patrolling = self._tasks.create_task(self._keep_patrolling())
                self._act_on(await self._gated(self._outcome.world))
                while (
                    self._is_busy
                    or self._taking_in
                    or self._has_news
                    or self._tending
                    or self._polling.under_way
                ):
                    await self._next_look.rung()
                    if self._is_busy or self._has_news:
                        await self._look()
                renewing.cancel()
                patrolling.cancel()
        finally:
            await self._executor.close()
            if store.tip != first_tip:
                store.link.remember("state", store.tip)
        self._outcome.errors |= self._intake.errors | self._intake.gate_faults | self._outbound.close()
        self._outcome.errors |= self._intake.unreadable | self._polling.errors
        self._outcome.errors |= gating.faults(self._outcome.world.closed.items())
        for run, path in self._outcome.world.damaged.items():
            self._outcome.errors[path] = unreadable(path, f"{run} does not go on")
        return self._outcome

    def stop(self) -> None:
        """Each run in hand is checkpointed, pushed and released."""
        self._stopping = True
        self._observer.store.spacing.patience = 0
        self._queue.clear()
        self._outbound.stop()
        self._polling.stop()
        _release(self._lookers)
        for turn in self._turns:
            turn.stop(INTERRUPTED)

    def leave(self) -> None:
        """Stops for good. A silent remote is then waited for only if there is work to record."""

        def give_up() -> None:
            if not (self._working or self._outbound.is_sending):
                self._observer.site.abandon()

        self.stop()
        asyncio.get_running_loop().call_later(PARTING_SECONDS, give_up)

    def look_soon(self) -> None:
        """For whoever knows that the specs, the state or the forge may have changed."""
        self._has_news = True
        self._next_look.within(0)

    @property
    def is_overdue(self) -> bool:
        """Whether time has brought work since the last look, as while a pass waits for a slow service."""
        wake = next_wake(self._outcome.world, self._looked_at)
        return bool(wake and wake <= clock.now())

    def ask_forge_soon(self) -> None:
        self._intake.poll_soon()
        self.look_soon()

    def event(self, state: RunState, event: events.Event) -> None:
        self._progress.event(state, event)
        if isinstance(event.data, events.Requested):
            self._next_renewal.within(SOON_SECONDS)
        elif self._is_followed:
            self._next_renewal.within(self._outcome.world.catalog.settings.gateway.push_every or self._pace)

    def notice(self, text: str) -> None:
        if text not in self._notices:
            self._notices.add(text)
            self._progress.notice(text)

    @property
    def _is_busy(self) -> bool:
        return bool(self._turns)

    @property
    def _pace(self) -> float:
        """How soon those who follow a run hear of it."""
        return SOON_SECONDS if self._observer.store.link.remote.is_local else FOLLOWED_PUSH_SECONDS

    async def _keep_leases(self) -> None:
        while True:
            self._next_renewal.within(renewal_seconds(self._executor.holder.lease_seconds))
            await self._next_renewal.rung()
            await asyncio.gather(*(turn.renew() for turn in self._turns))
            self._has_news |= self._is_watching and self._outbound.is_sending  # which holds up no slot
            self._next_look.within(0)

    async def _keep_patrolling(self) -> None:
        """The look that follows each renewal sends what it queues."""
        while True:
            await asyncio.sleep(renewal_seconds(self._executor.holder.lease_seconds))
            await patrol(self._observer, self._outcome.world, self.notice)

    async def _look_now(self) -> None:
        if await self._peeks.submit(None):
            await self._next_world()

    async def _next_world(self) -> None:
        """Returns once a look that began after this call has been acted on."""
        if not self._stopping:
            self._lookers.append(looker := asyncio.get_running_loop().create_future())
            self._next_look.within(0)
            await looker

    async def _take_in(self, world: World) -> None:
        """One that finds nothing is no reason to look again, which would start the next."""
        has_taken = await self._intake.take(world)
        self._has_news |= has_taken or world is not self._outcome.world
        self._taking_in = None
        if self._has_news or not self._turns:
            self._next_look.within(0)

    def _polled(self, has_news: bool) -> None:
        self._has_news |= has_news
        if has_news or not self._is_busy:
            self._next_look.within(0)

    async def _look(self) -> None:
        self._turns = {turn: task for turn, task in self._turns.items() if not task.done()}
        lookers, self._has_news = list(self._lookers), False
        try:
            world = await self._gated(await asyncio.to_thread(self._observer.observe))
        except RunnerError as error:
            _release(lookers, error)
            if self._turns:
                self.notice(f"{error.cause} The work goes on, and is pushed later.")
            elif not self._is_busy:  # a pass that waits for workers has a patience of its own
                self._outcome.errors["observing"] = error
        else:
            self._act_on(world)
            _release(lookers)
        self._lookers = [looker for looker in self._lookers if not looker.done()]

    async def _gated(self, world: World) -> World:
        if self._stopping or not self._gatekeeper.has_plans(world):
            return world
        return await asyncio.to_thread(self._gatekeeper.on_plans, world)

    def _act_on(self, world: World) -> None:
        """What the world shows of a run with a turn may be out of date already."""
        self._outcome.world = self._executor.world = world
        self._looked_at = clock.now()
        kept = (each.model_dump(include=KEPT_FOR_A_PASS) for each in (self._settings, world.catalog.settings))
        if self._is_watching and not world.catalog.halted and operator.ne(*kept):
            self.stop()  # and the next pass goes on at once
        actions = self._plan(world)
        endings = {action.run: action.ending for action in actions}
        for turn in self._turns:
            if world.catalog.halted or world.catalog.problem_of(turn.action.mission):
                turn.stop(INTERRUPTED)
            elif ending := endings.get(turn.action.run):
                turn.stop(ending)
                self._next_look.within(SOON_SECONDS)
            elif turn.action.run in world.damaged:
                turn.stop(INTERRUPTED)
            turn.follow()
        if self._is_watching:
            self._set_aside = {key: until for key, until in self._set_aside.items() if until > clock.later(0)}
        in_hand = {turn.action.run for turn in self._turns}
        due = [a for a in actions if a.is_due and a.run not in in_hand]
        due = [a for a in due if (a.run, bool(a.ending)) not in self._set_aside]
        self._awaited = {action.after for action in actions}
        if self._only is not None:
            before = {action.after for action in actions if action.run in self._only}
            due = [a for a in due if a.run in self._only or (a.run in before and a.ending)]
        self._take_on(actions, [] if self._stopping else due)
        self._tend(world, {action.mission for action in [*due, *(turn.action for turn in self._turns)]})

    def _plan(self, world: World) -> list[Action]:
        dead, books = self._observer.site.live.dead(), self._executor.holder.books
        actions = plan(world, clock.now(), dead, books, retry_now=self._retry_now)
        return [each for each in actions if self._is_ours(world, each)]

    def _is_ours(self, world: World, action: Action) -> bool:
        is_ours = not self._teams or team_of(world, action) in self._teams
        if action.is_due and not is_ours:
            self._outcome.left[action.run] = "It is not of this runner's teams."
        return is_ours

    def _take_on(self, actions: list[Action], due: list[Action]) -> None:
        """`due` are those of the plan's actions that can be carried out now."""
        self._queue = deque(due)
        self._launch()

    def _tend(self, world: World, but: set[str]) -> None:
        """All that a pass does besides advancing runs. A fleet's workers leave it to their dispatcher."""
        if not (self._taking_in or self._stopping or self._only) and Intake.is_needed(world):
            self._taking_in = self._tasks.create_task(self._take_in(world))
        if not (self._stopping or self._only):
            self._polling.begin(world, self._tasks)
        self._tending += 1
        self._tasks.create_task(self._publish_and_send(world, but))

    async def _publish_and_send(self, world: World, but: set[str]) -> None:
        """In this order, so that a message has the link to its pull request."""
        if await self._publish(world, but):
            await self._outbound.send(world)
        self._tending -= 1
        if not (self._tending or self._is_busy):
            self._next_look.within(0)

    async def _publish(self, world: World, but: set[str]) -> bool:
        """Says whether that world was still the newest. A failure here holds up no run."""
        async with self._publishing:
            if self._taking_in:
                await self._taking_in  # what it writes makes this world's statuses out of date
            if self._has_news or world is not self._outcome.world:
                return False
            wires = self._executor.facilities.models.wires
            jobs = {
                "statuses": asyncio.create_task(publish_statuses(self._observer.store, world, wires, but)),
                "alerts": asyncio.create_task(self._outbound.announce_alerts(self._observer, world)),
                "files": asyncio.create_task(drop_expired(self._observer.store)),
                "requests": asyncio.create_task(self._offer(world)),
            }
            for name, job in jobs.items():
                self._outcome.errors.pop(name, None)
                try:
                    await job
                except RunnerError as error:
                    self._outcome.errors[name] = error
        return True

    async def _offer(self, world: World) -> None:
        await asyncio.to_thread(offer, self._observer, world)
        if isinstance(fault := world.forge_fault, NoToken):
            self.notice(f"Pull requests are left to another runner. {fault.cause} {fault.suggestion}")
        elif fault:
            raise fault

    def _launch(self) -> None:
        """A turn that has ended stays listed until the next look, whose world is newer than its last push."""
        while self._queue and self._working < self._outcome.world.catalog.settings.max_runs:
            self._begin(self._queue.popleft())

    def _begin(self, action: Action) -> asyncio.Task[Summary | None]:
        turn = Turn(self._executor, action)
        self._turns[turn] = self._tasks.create_task(self._carry_out(turn))
        self._working += 1
        return self._turns[turn]

    async def _carry_out(self, turn: Turn) -> Summary | None:
        run, summary = turn.action.run, None
        try:
            summary = await turn.carry_out()
        except (LeftToAnother, NewerJournal) as reason:
            self._outcome.left[run] = str(reason)
            self.notice(str(reason))
        except RunnerError as error:
            self._outcome.errors[run] = error
        if summary:
            self._outcome.advanced[run] = summary
        if summary is None or summary.retry_at or self._goes_in_circles(summary):
            self._set_aside[run, bool(turn.action.ending)] = clock.later(WATCH_POLL_SECONDS)
        self._working -= 1
        self._gatekeeper.forget()
        self._launch()
        if not self._working:
            self._next_look.within(0)
        elif turn.action.verb in ("supersede", "update", "reopen") or run in self._awaited:
            self._next_look.within(SOON_SECONDS)
        return summary

    def _goes_in_circles(self, summary: Summary) -> bool:
        ending = (summary.run, summary.reason, summary.input_tokens, *(each.id for each in summary.requests))
        self._endings[ending] += 1
        return self._endings[ending] >= MAX_IDLE_TURNS


def renewal_seconds(lease_seconds: float) -> float:
    return min(PUSH_INTERVAL_SECONDS, lease_seconds / 3)


def _release(lookers: Iterable[asyncio.Future[None]], error: RunnerError | None = None) -> None:
    for looker in (looker for looker in lookers if not looker.done()):
        if error:
            looker.set_exception(error)
        else:
            looker.set_result(None)
