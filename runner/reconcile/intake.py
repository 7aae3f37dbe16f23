"""Takes in what starts or continues work without a merge: slots, events, messages and feedback."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from runner.channels.layout import INBOX
from runner.core import clock
from runner.core.errors import RunnerError
from runner.forge.base import NoToken
from runner.reconcile import following, gating, lanes, schedules
from runner.reconcile.gating import Gatekeeper
from runner.reconcile.observer import Observer
from runner.reconcile.world import World
from runner.run.halts import Outage
from runner.state.store import Conflict, Transaction

if TYPE_CHECKING:
    from runner.reconcile.triggers import Poll

ResultT = TypeVar("ResultT")
POLLS_AT_ONCE = 4


class Intake:
    def __init__(
        self,
        observer: Observer,
        gatekeeper: Gatekeeper,
        notice: Callable[[str], None],
        poll_seconds: float | None,
    ) -> None:
        """Without `poll_seconds`, it takes only what was there when the pass began, so that the pass ends."""
        self.errors: dict[str, RunnerError] = {}
        self.gate_faults: dict[str, RunnerError] = {}
        self.unreadable: dict[str, RunnerError] = {}
        self._observer, self._notice, self._poll_seconds = observer, notice, poll_seconds
        self._gatekeeper = gatekeeper
        self._began, self._polled_at = clock.now(), ""
        self._polling = asyncio.Semaphore(POLLS_AT_ONCE)

    @staticmethod
    def is_needed(world: World) -> bool:
        return not world.catalog.halted and bool(
            world.catalog.schedules or world.catalog.triggers or world.follows or world.state.entry(INBOX)
        )

    def poll_soon(self) -> None:
        self._polled_at = ""

    async def take(self, world: World) -> bool:
        """Says whether the state has changed, by this or by a rival."""
        now = clock.now()
        moves = await self._gated(
            world, [*schedules.moves(world, now, now if self._poll_seconds else self._began)]
        )
        follow_ups: list[Transaction] = []
        if is_polling := self._is_time_to_poll():
            self._polled_at = clock.stamp(now)
            polls = self._polls(world)
            followed = await self._guarded("following", partial(following.polls, self._observer, world)) or {}
            found = await asyncio.gather(
                *(self._guarded(f"{each.owner} {each.mission}", each.move) for each in polls)
            )
            follow_ups += filter(None, await asyncio.gather(*map(self._guarded, followed, followed.values())))
            for move in filter(None, found):
                moves += [move] if move.lane != world.lanes(move.owner).get(move.mission) else []
                if move.remark:
                    self._notice(move.remark)
        routed, remarks = await self._routed(world)
        transactions = [*lanes.transactions(world, moves, self._observer.site.redactor), *follow_ups, *routed]
        self.errors.pop("queueing", None)
        faults = await asyncio.gather(*map(self._observer.store.commit, transactions), return_exceptions=True)
        if not any(faults):
            for remark in remarks:
                self._notice(remark)
            for run, started in (each for move in moves for each in move.runs.items() if each[1].event):
                event = started.event or {}
                self._notice(f"{run} is queued, for {event['type']} {event.get('url') or event['branch']}")
        for fault in filter(None, faults):
            if isinstance(fault, RunnerError):
                self.errors["queueing"] = fault
            elif not isinstance(fault, Conflict):
                raise fault
            elif is_polling:
                self._polled_at = ""
        return any(not isinstance(fault, RunnerError) for fault in faults)

    def _polls(self, world: World) -> list["Poll"]:
        if not world.catalog.triggers:
            return []
        from runner.reconcile.triggers import Poll

        return [Poll(self._observer, world, *lane) for lane in lanes.lanes_of(world, "Trigger")]

    async def _routed(self, world: World) -> tuple[list[Transaction], list[str]]:
        """What becomes of the waiting messages, and what to say once that has landed."""
        self.unreadable = {}
        if not world.state.entry(INBOX):
            return [], []
        from runner.reconcile.routing import Router

        router = Router(self._observer, world)
        routed = await self._guarded("messages", router.transactions)
        self.unreadable = router.errors
        return ([], []) if routed is None else (routed, router.remarks)

    async def _gated(self, world: World, moves: list[lanes.Move]) -> list[lanes.Move]:
        if moves and Gatekeeper.has_slots(world):
            moves = await asyncio.to_thread(lambda: [self._gatekeeper.on_slot(world, each) for each in moves])
        self.gate_faults = gating.faults((str(move.owner), move.gates[-1]) for move in moves if move.gates)
        return [move for move in moves if move.runs or move.lane != world.lanes(move.owner).get(move.mission)]

    def _is_time_to_poll(self) -> bool:
        seconds = self._poll_seconds
        return not self._polled_at or bool(
            seconds and abs(clock.seconds_between(self._polled_at, clock.later(0))) >= seconds
        )

    async def _guarded(self, name: str, poll: Callable[[], ResultT]) -> ResultT | None:
        """One repository's trouble holds up no other."""
        self.errors.pop(name, None)
        try:
            async with self._polling:
                return await asyncio.to_thread(poll)
        except NoToken as error:
            self._notice(f"Events and reviews are left to another runner. {error.cause} {error.suggestion}")
        except RunnerError as error:
            self.errors[name] = error
        except Exception as error:
            self.errors[name] = RunnerError(f"{name}: {Outage.of(error).message}")
        return None
