"""Following a run until it needs somebody or ends."""

import time
from collections import deque
from itertools import count

from pydantic import Field

from runner.api.service import runs, streams
from runner.gateway.assisting import in_words, is_for, open_requests
from runner.gateway.mcp import looking
from runner.gateway.mcp.tool import Call, tool
from runner.shapes.approvals import Approval
from runner.shapes.runs import RunDetail

MOST_LINES = 30
MOST_EVENTS = 200  # that are read to find them
HEARTBEAT_SECONDS = 10


class Wait(looking.OneRun):
    after: int = Field(
        default=0, ge=0, le=10**9, description="The `after` of the last wait, so that no line comes twice."
    )
    seconds: int = Field(
        default=45, ge=0, le=3600, description="The longest wait; 45 if left out. Many clients give up at 60."
    )


class Waited(looking.Status):
    log: list[str] = Field(description="The latest of what happened.")
    after: int


@tool("Wait for a run", "read")
async def wait_for_run(call: Call, given: Wait) -> Waited:
    """Follow a run. Returns as soon as it needs a person or ends, and otherwise after `seconds`, with what
    happened meanwhile. If it is still going, call again. The run goes on whether or not you wait.
    """
    service, caller, deadline = call.service, call.caller, time.monotonic() + given.seconds
    after, ticks, lines = given.after, count(1), deque[str](maxlen=MOST_LINES)
    caller.require("read")
    # Another replica may have taken the decision that this wait follows.
    snapshot, beat = await service.mirror.afresh(), time.monotonic() + HEARTBEAT_SECONDS
    while True:
        run, news = await runs.detail(service, caller := snapshot.still(caller), given.run), []
        if run.events != after:
            start = str(max(after, run.events - MOST_EVENTS))
            page = await streams.logs(service, caller, run.id, MOST_EVENTS, start)
            news = [in_words(each, 300) for each in page.items if each.seq <= run.events][-MOST_LINES:]
        lines += news
        for line in news or [run.phase] * (time.monotonic() >= beat):
            await call.report(next(ticks), None, line)
            beat = time.monotonic() + HEARTBEAT_SECONDS
        after, asked = max(after, run.events), await open_requests(service, caller, run)
        if time.monotonic() >= deadline or _stops(call, run, asked, is_news=after > given.after):
            status = looking.status(call, run, asked)
            status["next"] += "" if run.finished_at else f" Give your next wait `after`: {after}."
            return Waited(**status, log=list(lines), after=after)
        snapshot = await service.mirror.after(snapshot, min(deadline, beat) - time.monotonic())


def _stops(call: Call, run: RunDetail, asked: list[Approval], *, is_news: bool) -> bool:
    """What only others can end is told once, so that a caller who waits on does not spin."""
    if run.finished_at or any(is_for(call.caller, each) for each in asked):
        return True
    if run.phase == "Waiting":
        return is_news and (bool(asked) or any(each.type == "signal" for each in run.waits))
    return is_news and run.phase == "Suspended"
