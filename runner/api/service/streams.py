"""A run's events as they are pushed. What is not pushed can still be lost, so no stream resumes there."""

import asyncio
from collections.abc import AsyncIterator

from runner.api.service import runs
from runner.api.service.callers import Caller
from runner.api.service.mirror import FRESH_SECONDS
from runner.api.service.service import Service
from runner.run import events
from runner.shapes.runs import Event, Run
from runner.state import records


def shape(run: str, event: events.Event) -> Event:
    about = {
        "seq": event.seq,
        "time": event.time,
        "type": event.type,
        "task": event.task,
        "agent": event.agent,
    }
    return Event.model_validate({"run": run, **about, "data": records.plain(event.data)})


async def follow(
    service: Service, caller: Caller, run_id: str, after: int = 0
) -> AsyncIterator[tuple[list[Event], Run]]:
    """About once a second, the events that are new, if any, and how the run then stands. It never ends."""
    while True:
        # The token may have been revoked, or a delegation have ended.
        caller = (await service.mirror.now()).still(caller)
        snapshot, run = await service.run(caller, run_id)
        has_news = run.journal and run.journal.events > after
        new = (await runs.journal(snapshot, run)).events[after:] if has_news else []
        yield [shape(run_id, each) for each in new], runs.shape(run)
        after += len(new)
        await asyncio.sleep(FRESH_SECONDS)
