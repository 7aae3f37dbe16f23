"""A pass that gives Temporal the runs to start or resume, and follows them in git.

Whatever needs no model it still does itself, so that stopping a run takes neither Temporal nor a worker.
"""

import asyncio
import time
from typing import Any

from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.ids import nonce
from runner.fleet import routing
from runner.fleet.errands import Errand, Errands
from runner.fleet.hastening import hastened, length_of
from runner.fleet.messages import Ticket
from runner.reconcile.plan import Action, next_time
from runner.reconcile.reconciler import Reconciler
from runner.reconcile.world import World
from runner.run.state import QUEUED
from runner.run.summary import read_summaries

# A young pass looks often, so that its end comes soon after that of its runs.
SHORTEST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, AGE_PER_PAUSE = 0.25, 5, 20


class Dispatcher(Reconciler):
    def __init__(self, *args: Any, retry_now: bool, **options: Any) -> None:
        super().__init__(*args, **options, retry_now=False)
        world = self._planned = self._outcome.world
        self._waived = {id: run.retry_at for id, run in world.active.items() if retry_now and run.retry_at}
        fleet = routing.fleet_of(self._observer.site.checkout.origin.url, self._settings)
        self._errands = Errands(fleet, self._settings.fleet.patience, self._outcome, self._progress.notice)
        self._chasing: asyncio.Task[None] | None = None
        self._began = time.monotonic()

    def stop(self) -> None:
        """The workers go on."""
        super().stop()
        if self._chasing:
            self._chasing.cancel()
        self._chasing = None
        self.look_soon()

    @property
    def _is_busy(self) -> bool:
        return bool(self._turns or self._chasing)

    def _plan(self, world: World) -> list[Action]:
        self._planned = hastened(world, self._waived)
        return super()._plan(self._planned)

    def _take_on(self, actions: list[Action], due: list[Action]) -> None:
        super()._take_on(actions, [action for action in due if not action.advances])
        in_hand = {each.run for each in [*self._queue, *(turn.action for turn in self._turns)]}
        ranks = routing.ranks_of(self._planned.catalog)
        errands = (self._errand(action, ranks) for action in actions if action.run not in in_hand)
        back = self._errands.replace(filter(None, errands))
        self._outcome.advanced |= read_summaries(self._planned.state, back)
        if not (self._chasing or self._stopping) and self._errands.are_awaited:
            self._chasing = self._tasks.create_task(self._chase())

    def _errand(self, action: Action, ranks: dict[int, int]) -> Errand | None:
        """A run that is held or asleep gets a workflow too, for its timer."""
        catalog, summary = self._planned.catalog, self._planned.active.get(action.run)
        is_due = action.is_due and action.advances
        wakes_at = None if is_due or not summary else next_time(summary, clock.now())
        if not (is_due or wakes_at) or action.mission not in catalog.missions:
            return None
        ticket = Ticket(
            action.run,
            routing.queue_of(catalog, action.mission),
            nonce(),
            rank=ranks[catalog.missions[action.mission].priority],
            has_begun=bool(summary and summary.reason != QUEUED.reason),
            due_at=length_of(summary) if is_due else None,
            waived=self._waived.get(action.run),
        )
        return Errand(ticket, wakes_at, action.held)

    async def _chase(self) -> None:
        while not self._stopping:
            await self._errands.attend()
            if not self._errands.are_awaited:
                break
            pause = (time.monotonic() - self._began) / AGE_PER_PAUSE
            await asyncio.sleep(min(max(pause, SHORTEST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS))
            try:
                await self._next_world()
            except RunnerError as error:
                if self._errands.has_lasted("observing", error):
                    break
            else:
                self._errands.has_lasted("observing", None)
        self._chasing = None
        self.look_soon()
