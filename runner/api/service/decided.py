"""The requests that wait no longer. No summary has them, so they are looked for run by run."""

import asyncio
from collections.abc import AsyncIterator
from itertools import islice

from runner.api.service import approvals
from runner.api.service.callers import Caller
from runner.api.service.listing import apart, place
from runner.api.service.runs import journal
from runner.api.service.service import Service
from runner.git.tree import Tree
from runner.run import ballots, deeds, layout
from runner.run.summary import Summary
from runner.shapes.approvals import Approval, ApprovalFilter
from runner.shapes.base import Page

RUNS_AT_ONCE = 200


async def listed(
    service: Service, caller: Caller, wanted: ApprovalFilter, limit: int = 50, cursor: str | None = None
) -> Page[Approval]:
    """The newest run's first."""
    caller.require("read")
    items, last, fields = list[Approval](), None, wanted.model_dump(exclude_none=True).items()
    async for at, id in _requests(service, caller, wanted, cursor):
        approval = await approvals.get(service, caller, id)
        if approval.outcome and all(getattr(approval, field) == value for field, value in fields):
            if len(items) == limit:
                return Page(items=items, next=last)
            items.append(approval)
            last = at
    return Page(items=items)


async def all_before(service: Service, caller: Caller, asked: Approval) -> bool:
    """Whether the caller's own token has decided every other request of that run."""
    snapshot, run = await service.run(caller, asked.run)
    requests = (await journal(snapshot, run)).state.requests
    others = (each.decided for id, each in requests.items() if id != asked.id)
    votes = [set(map(deeds.path_of, ballots.cited(each) if each else ())) for each in others]
    found = await asyncio.to_thread(deeds.read, snapshot.world.state, set[str]().union(*votes))
    own = {path for path, deed in found.items() if deed.token_hash == caller.hash}
    return all(each & own for each in votes)


async def _requests(
    service: Service, caller: Caller, wanted: ApprovalFilter, cursor: str | None
) -> AsyncIterator[tuple[str, str]]:
    """The cursor and the id of each."""
    listing = await service.index.now(service.mirror)
    snapshot = listing.snapshot
    runs = (
        run
        for run in reversed(listing.oldest_first)
        if wanted.run in (None, run.run) and wanted.mission in (None, run.mission)
        if wanted.team in (None, run.team) and (not cursor or place(run) <= cursor.partition(" ")[0])
        if snapshot.may(caller, "read", run)
    )
    while some := await asyncio.to_thread(list, islice(runs, RUNS_AT_ONCE)):
        for run, id in await asyncio.to_thread(_asked_in, apart(snapshot.world.state), some):
            at = f"{place(run)} {id}"
            if not cursor or at < cursor:
                yield at, id


def _asked_in(state: Tree, runs: list[Summary]) -> list[tuple[Summary, str]]:
    state.prepare(layout.requests(run.run) for run in runs)
    found = [
        (run, id)
        for run in runs
        for id in sorted(
            (n.removesuffix(".yaml") for n in state.entries(layout.requests(run.run))), reverse=True
        )
    ]
    # Or each would be fetched alone.
    state.read(path for run, id in found for path in (layout.request(id), layout.summary(run.run)))
    return found
