"""The caller's tasks, by the time of their status, latest first."""

import heapq
import re
from datetime import UTC

from a2a.types import ListTasksRequest, ListTasksResponse

from runner.api.service import approvals, contexts
from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.core import clock
from runner.gateway.a2a import tasks
from runner.gateway.assisting import is_current, is_for

USUAL, MOST = 50, 100


async def listed(service: Service, caller: Caller, wanted: ListTasksRequest) -> ListTasksResponse:
    size = wanted.page_size if wanted.HasField("page_size") else USUAL
    if not 1 <= size <= MOST:
        raise Refusal("invalid_request", f"`pageSize` is from 1 to {MOST}.")
    if wanted.page_token and not re.fullmatch(r"[0-9TZ:.-]+_[\w.-]+", wanted.page_token):
        raise Refusal("invalid_request", "That is no `pageToken` of this list.", "Leave it out.")
    found = await contexts.runs_in(service, caller, wanted.context_id or None)
    pending = await approvals.pending(service, caller)
    phases = {run.run: run.phase for run in found if not run.finished_at}
    asked = {
        each.run: each.requested_at
        for each in pending
        if each.run in phases and is_current(each, phases[each.run]) and is_for(caller, each)
    }
    since = clock.stamp(wanted.status_timestamp_after.ToDatetime(UTC))
    places = [
        f"{at}_{run.run}"
        for run in found
        if (at := run.finished_at or asked.get(run.run, run.started_at)) >= since
        and (not wanted.status or wanted.status == tasks.state_of(run.phase, is_asked=run.run in asked))
    ]
    page = heapq.nlargest(size + 1, (e for e in places if not wanted.page_token or e < wanted.page_token))
    reply = ListTasksResponse(
        page_size=size, total_size=len(places), next_page_token=page[size - 1] if page[size:] else ""
    )
    for place in page[:size]:
        seen = await tasks.Seen.of(service, caller, place.partition("_")[2])
        made = await tasks.artifacts(service, caller, seen.run, room=0) if wanted.include_artifacts else []
        reply.tasks.append(seen.task(made))
    return reply
