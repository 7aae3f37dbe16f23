"""Keeps a workflow for each run that needs one, and finds out which runs wait in vain."""

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.text import one_line, plural
from runner.fleet.messages import Report, Ticket
from runner.reconcile.reconciler import Outcome

if TYPE_CHECKING:
    from runner.fleet.temporal.desk import Desk

AT_ONCE = 20  # calls to Temporal
FAIR_TRIES = 5  # so that other workers of its queue get a chance at a run
TEMPORAL = "Temporal"


@dataclass
class Errand:
    ticket: Ticket
    wakes_at: str | None
    is_held: bool
    is_sent: bool = False
    is_given_up: bool = False  # by this pass: the workflow goes on trying
    checked_at: float = 0

    @property
    def is_due(self) -> bool:
        return self.ticket.due_at is not None


class Errands:
    def __init__(self, fleet: str, patience: float, outcome: Outcome, notice: Callable[[str], None]) -> None:
        self._fleet, self._patience, self._outcome, self._notice = fleet, patience, outcome, notice
        self._all: dict[str, Errand] = {}
        self._troubles: dict[str, float] = {}  # since when, by what is at fault
        self._was_reached = False

    @cached_property
    def _desk(self) -> "Desk":
        """An idle pass does not even import the SDK."""
        from runner.fleet.temporal.desk import Desk

        return Desk(self._fleet)

    @property
    def are_awaited(self) -> bool:
        """Whether anything is still to be handed out or waited for, as far as that is not in vain."""
        errors = self._outcome.errors
        return not (TEMPORAL in errors or "observing" in errors) and any(
            not each.is_sent or each.is_held or (each.is_due and _queue(each.ticket.queue) not in errors)
            for each in self._all.values()
            if not each.is_given_up
        )

    def replace(self, errands: Iterable[Errand]) -> list[str]:
        """Gives the runs that were awaited, and have moved on."""
        before, self._all = self._all, {each.ticket.run: each for each in errands}
        for run in before.keys() & self._all.keys():
            old, new = before[run], self._all[run]
            if old.ticket.queue == new.ticket.queue and old.ticket.due_at == new.ticket.due_at:
                old.wakes_at, old.is_held, self._all[run] = new.wakes_at, new.is_held, old
            elif old.ticket.queue == new.ticket.queue and not new.is_due:
                new.is_sent = old.is_sent  # its worker sets the timer
        moved = [run for run, old in before.items() if self._all.get(run) is not old]
        for run in (run for run in moved if before[run].is_given_up):
            self._outcome.left.pop(run, None)
            self._outcome.errors.pop(run, None)
        due = {_queue(each.ticket.queue) for each in self._all.values() if each.is_due}
        for name in {_queue(each.ticket.queue) for each in before.values()} - due:
            self.has_lasted(name, None)
        return [run for run, old in before.items() if run in moved or old.is_held]

    async def attend(self) -> None:
        """What is found without a workflow is handed out the next time, if git still shows the need."""
        try:
            await self._hand_out()
            await self._check_on_workflows()
            await self._check_queues()
        except RunnerError as error:
            if not self._was_reached:
                self._outcome.errors[TEMPORAL] = error
            else:
                self.has_lasted(TEMPORAL, error)
        else:
            self._was_reached = True
            self.has_lasted(TEMPORAL, None)

    def has_lasted(self, name: str, fault: RunnerError | None) -> bool:
        """A fault is told at once, and counts once it has lasted. None ends it."""
        if fault is None:
            self._troubles.pop(name, None)
            self._outcome.errors.pop(name, None)
        elif name not in self._troubles:
            self._troubles[name] = time.monotonic()
            self._notice(f"{fault.cause} This pass waits {clock.format_duration(self._patience)} for that.")
        elif time.monotonic() - self._troubles[name] >= self._patience:
            self._outcome.errors[name] = fault
        return name in self._outcome.errors

    async def _hand_out(self) -> None:
        unsent = [each for each in self._all.values() if not each.is_sent]
        for start in range(0, len(unsent), AT_ONCE):
            await asyncio.gather(*map(self._send, unsent[start : start + AT_ONCE]))
        for queue, runs in _due_by_queue(unsent).items():
            self._notice(f"Handed {plural(len(runs), 'run')} to {_queue(queue)}.")

    async def _send(self, errand: Errand) -> None:
        delay = clock.seconds_between(clock.later(0), errand.wakes_at) if errand.wakes_at else 0
        await self._desk.hand_out(replace(errand.ticket, delay=delay))
        errand.is_sent, errand.checked_at, self._was_reached = True, time.monotonic(), True
        self._troubles.pop(TEMPORAL, None)  # a server that is only slow gets all the time it needs

    async def _check_on_workflows(self) -> None:
        """A few each time. But where one is amiss many may be, as after the loss of Temporal's database."""
        sent = sorted((each for each in self._all.values() if each.is_sent), key=lambda e: e.checked_at)
        for start in range(0, len(sent), AT_ONCE):
            if all(await asyncio.gather(*map(self._is_well, sent[start : start + AT_ONCE]))):
                break

    async def _is_well(self, errand: Errand) -> bool:
        ticket = errand.ticket
        errand.is_sent, standing = await self._desk.find(ticket)
        errand.checked_at = time.monotonic()
        is_current = errand.is_due and self._all.get(ticket.run) is errand
        if errand.is_given_up or not (is_current and standing and standing.ticket == ticket.id):
            return errand.is_sent
        if standing.tries >= FAIR_TRIES or standing.last.setback == "quiet":
            errand.is_given_up = True
            self._tell_of(ticket, standing.last)
        return False

    def _tell_of(self, ticket: Ticket, report: Report) -> None:
        run, advice = ticket.run, f"The log of the worker {one_line(report.worker)} says why."
        if report.setback == "fault":
            self._outcome.errors[run] = RunnerError(f"A worker could not advance {run}.", advice)
        elif report.setback != "quiet":
            self._outcome.left[run] = f"No worker of {_queue(ticket.queue)} has taken {run}. {advice}"
            self._notice(self._outcome.left[run])

    async def _check_queues(self) -> None:
        for queue, runs in _due_by_queue(self._all.values()).items():
            fault = RunnerError(
                f"No worker serves {_queue(queue)}, which has {one_line(', '.join(runs), 200)}.",
                f"Start `runner worker --queue {queue}`, and see that it names the fleet {self._fleet}.",
            )
            self.has_lasted(_queue(queue), None if await self._desk.has_workers(queue) else fault)


def _due_by_queue(errands: Iterable[Errand]) -> dict[str, list[str]]:
    runs: dict[str, list[str]] = {}
    for ticket in (each.ticket for each in errands if each.is_due):
        runs.setdefault(ticket.queue, []).append(ticket.run)
    return runs


def _queue(name: str) -> str:
    return f"the queue {name}"
