"""A pass that advances only the runs that it is handed, and only if the plan has them due."""

from collections.abc import Collection
from typing import Any

from runner.core import clock
from runner.core.errors import RunnerError
from runner.fleet import routing
from runner.fleet.hastening import hastened, length_of
from runner.fleet.messages import Report, Ticket
from runner.reconcile.plan import Action, next_time
from runner.reconcile.reconciler import SOON_SECONDS, WATCH_POLL_SECONDS, Reconciler
from runner.reconcile.teams import team_of
from runner.reconcile.world import World
from runner.run.summary import Summary, read_summaries

IN_HAND_SECONDS = 10  # after which a run that was handed out twice is asked for again


class Worker(Reconciler):
    def __init__(self, *args: Any, teams: Collection[str] = (), **options: Any) -> None:
        super().__init__(*args, **options, retry_now=False, is_watching=True)
        self._own_teams = teams  # its plan keeps all runs, so that Temporal hears when each is due
        self._is_retired = False
        self._tickets: dict[str, Ticket] = {}
        self._planned = self._outcome.world
        self._actions: dict[str, Action] = {}
        self._due: dict[str, Action] = {}

    @property
    def is_open(self) -> bool:
        return not (self._is_retired or self._stopping)

    @property
    def is_idle(self) -> bool:
        return not self._tickets

    def retire(self) -> None:
        """The pass ends once the runs in hand are done."""
        if not self._is_retired:  # news during each slow look would keep the pass from ending
            self._is_retired = True
            self.look_soon()

    def stop(self) -> None:
        super().stop()
        self.look_soon()

    async def advance(self, ticket: Ticket) -> Report:
        run = ticket.run
        if run in self._tickets:
            return Report(IN_HAND_SECONDS)
        self._tickets[run] = ticket
        try:
            return await self._advance(ticket)
        except RunnerError as error:
            self.notice(f"{run} was not advanced. {error.cause} {error.suggestion}".strip())
            return Report(setback="fault")
        finally:
            del self._tickets[run]
            self._outcome.advanced.pop(run, None)
            if not (self.is_open or self._tickets):
                self.look_soon()

    async def _advance(self, ticket: Ticket) -> Report:
        run, summary = ticket.run, None
        await self._look_now()
        if run not in self._due:
            await self._next_world()
        # The first claim may rest on an older state, and lose for that alone.
        for _ in range(2):
            if not (action := self._claimable(ticket)):
                return self._report(ticket, summary)
            if self._own_teams and team_of(self._planned, action) not in self._own_teams:
                self.notice(f"{run} is left to another worker, since it is not of this one's teams.")
                return Report(setback="left")
            summary = await self._begin(action)
            if self._outcome.left.pop(run, None):
                return Report(setback="left")
            if error := self._outcome.errors.pop(run, None):
                raise error
            if summary and summary.finished_at:
                return Report()
            await self._next_world()
            if summary:
                break
        is_put_off = self._set_aside.pop((run, False), None) and not (summary and summary.retry_at)
        if run in self._due and is_put_off and not self._stopping:
            return Report(WATCH_POLL_SECONDS, "quiet")
        return self._report(ticket, summary)

    def _claimable(self, ticket: Ticket) -> Action | None:
        """The specs say where a run belongs, whatever Temporal was told."""
        action = self._due.pop(ticket.run, None)
        is_ours = action and routing.queue_of(self._planned.catalog, action.mission) == ticket.queue
        return action if is_ours and not self._stopping else None

    def _report(self, ticket: Ticket, left_as: Summary | None) -> Report:
        run, now = ticket.run, clock.now()
        action, summary = self._actions.get(run), self._planned.active.get(run)
        if self._stopping:
            return Report(0)
        if run in self._due or any(turn.action.run == run for turn in self._turns):
            return Report(SOON_SECONDS if left_as and left_as.retry_at else 0)
        time = summary and action and next_time(summary, now)
        seconds = clock.seconds_between(clock.stamp(now), time) if time else None
        is_held = bool(action and action.held)
        if not is_held and ticket.due_at == length_of(
            summary or read_summaries(self._planned.state, [run]).get(run)
        ):
            why = action.why if action and action.verb == "wait" else "the specs here give it no work"
            self.notice(f"{run} is not due on the queue {ticket.queue}: {why}.")
            return Report(seconds, "unseen")
        return Report(seconds, is_held=is_held)

    @property
    def _is_busy(self) -> bool:
        return bool(self.is_open or self._tickets or self._turns)

    def _plan(self, world: World) -> list[Action]:
        tickets = self._tickets.values()
        waived = {each.run: each.waived for each in tickets if each.waived}
        orphans, spacing = {each.run for each in tickets if each.is_orphan}, self._observer.store.spacing
        self._planned = hastened(world, waived, orphans, min(spacing.interval, spacing.patience))
        return super()._plan(self._planned)

    def _take_on(self, actions: list[Action], due: list[Action]) -> None:
        """What a pass would set aside is due too, since Temporal times the next try."""
        in_hand = {turn.action.run for turn in self._turns}
        self._actions = {action.run: action for action in actions}
        self._due = {each.run: each for each in actions if each.is_due and each.run not in in_hand}

    def _tend(self, world: World, but: set[str]) -> None:
        pass
