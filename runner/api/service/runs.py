"""Looking at runs."""

import asyncio
from itertools import islice

from runner.api.service.callers import Caller
from runner.api.service.index import place
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.run import segments
from runner.run.segments import Stored
from runner.run.summary import Summary
from runner.shapes.base import Page
from runner.shapes.runs import Run, RunDetail, RunFilter
from runner.spec.kinds.token import OWNER


def shape(run: Summary) -> Run:
    own = {"id": run.run, "owner": run.labels.get(OWNER), "waits_for": [each.id for each in run.requests]}
    return Run.model_validate(vars(run) | own)


async def journal(snapshot: Snapshot, run: Summary) -> Stored:
    """As far as it is pushed."""
    return await asyncio.to_thread(segments.load, snapshot.world.state, run)


async def detail(service: Service, caller: Caller, run_id: str) -> RunDetail:
    snapshot, run = await service.run(caller, run_id)
    state = (stored := await journal(snapshot, run)).state
    return RunDetail(
        **dict(shape(run)),
        goal=state.started.goal,
        inputs=state.started.inputs,
        answer=state.finished.answer if state.finished else "",
        output=state.output,
        files=state.delivered.files if state.delivered else [],
        artifacts=list(state.delivered.artifacts) if state.delivered else [],
        events=len(stored.events),
    )


async def listed(
    service: Service, caller: Caller, wanted: RunFilter, limit: int = 50, cursor: str | None = None
) -> Page[Run]:
    caller.require("read")
    snapshot, fields = await service.mirror.now(), wanted.model_dump(exclude_none=True).items()

    def page() -> Page[Run]:
        older = (run for run in service.index.at(snapshot.world.state) if not cursor or place(run) < cursor)
        visible = (run for run in older if snapshot.may(caller, "read", run))
        found = list(
            islice((r for r in visible if all(getattr(r, f) == value for f, value in fields)), limit + 1)
        )
        return Page(
            items=list(map(shape, found[:limit])), next=place(found[limit - 1]) if found[limit:] else None
        )

    return await asyncio.to_thread(page)
