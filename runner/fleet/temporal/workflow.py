"""A run's workflow: have a worker advance it, sleep until it can go on, and so on.

Temporal replays this code, so a change in what it schedules needs `workflow.patched`.
"""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from temporalio import workflow
from temporalio.common import Priority, RetryPolicy
from temporalio.exceptions import ActivityError

from runner.fleet.messages import Report, Standing, Ticket

ADVANCE = "advance"
STANDING = "standing"  # the key of its memo
LONGEST_TURN = timedelta(days=365)  # Temporal demands one. Budgets and heartbeats are the real limits.
SILENCE = timedelta(seconds=10)
FIRST_BACK_OFF_SECONDS, LONGEST_BACK_OFF_SECONDS = 0.25, 60
MOST_TRIES_UNSEEN = 12  # since the run may be gone
TURNS_PER_HISTORY = 20  # workers keep no workflow in memory, and replay all of it each time


@workflow.defn(name="run")
class RunWorkflow:
    @workflow.init
    def __init__(self, ticket: Ticket, tries: int) -> None:
        self._ticket, self._tries, self._is_woken = ticket, tries, False

    @workflow.signal
    def wake(self, ticket: Ticket) -> None:
        self._ticket = replace(ticket, is_orphan=self._ticket.is_orphan)
        self._tries, self._is_woken = 0, True

    @workflow.run
    async def run(self, ticket: Ticket, tries: int) -> None:
        delay: float | None = ticket.delay
        for _ in range(TURNS_PER_HISTORY):
            if delay and delay > 0:
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._is_woken, timeout=delay)
            delay = self._delay_after(await self._advance())
            if delay is None:
                return
        workflow.continue_as_new(args=[replace(self._ticket, delay=delay or 0), self._tries])

    async def _advance(self) -> Report:
        self._is_woken = False
        try:
            report: Report = await workflow.execute_activity(
                ADVANCE,
                self._ticket,
                result_type=Report,
                start_to_close_timeout=LONGEST_TURN,
                heartbeat_timeout=SILENCE,
                priority=Priority(self._ticket.priority),
                retry_policy=RetryPolicy(maximum_attempts=1),  # the next try must know of the silence
            )
        except ActivityError:
            self._ticket = replace(self._ticket, is_orphan=True, has_begun=True)
            return Report(FIRST_BACK_OFF_SECONDS)
        if not report.setback:
            is_orphan = self._ticket.is_orphan and (report.is_held or report.again_in == 0)
            self._ticket = replace(self._ticket, is_orphan=is_orphan, has_begun=True)
        return report

    def _delay_after(self, report: Report) -> float | None:
        if self._is_woken:
            return 0
        self._tries = self._tries + 1 if report.setback else 0
        if report.setback or STANDING in workflow.memo():
            standing = Standing(self._ticket.id, self._tries, report)
            workflow.upsert_memo({STANDING: standing if report.setback else None})
        if report.setback in (None, "quiet") or (
            report.setback == "unseen" and self._tries >= MOST_TRIES_UNSEEN
        ):
            return report.again_in
        doublings = min(self._tries - 1, 10)
        return min(FIRST_BACK_OFF_SECONDS * (1 << doublings), LONGEST_BACK_OFF_SECONDS)
