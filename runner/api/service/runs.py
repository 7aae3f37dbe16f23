"""Looking at runs. The list and the detail are asked for most, so they are kept as they are sent."""

import asyncio
import time
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial

import orjson

from runner.api.service.callers import Caller
from runner.api.service.listing import Listing, apart, place
from runner.api.service.readings import Reading
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.api.service.veil import Veil
from runner.git.tree import Tree
from runner.history import subtasks
from runner.run import layout, segments
from runner.run.segments import Stored
from runner.run.state import RunState
from runner.run.summary import Summary
from runner.shapes.base import Page
from runner.shapes.runs import Run, RunDetail, RunFilter, Step, Wait
from runner.spec.kinds.token import OWNER

RUNS_PER_TURN = 250  # of the event loop, in a search
IN_MEMORY = 3  # times its size as text


def shape(snapshot: Snapshot, run: Summary) -> Run:
    own = {"id": run.run, "owner": run.labels.get(OWNER), "waits_for": [each.id for each in run.requests]}
    return Run.model_validate(vars(run) | own | {"message": Veil.of(snapshot).text(run.message)})


async def journal(snapshot: Snapshot, run: Summary) -> Stored:
    """As far as it is pushed. Requests share it."""
    load = partial(segments.load, apart(snapshot.world.state), run)
    return await snapshot.lasting(run.journal, load, lambda stored: IN_MEMORY * stored.size)


async def detail(service: Service, caller: Caller, run_id: str) -> RunDetail:
    return RunDetail.model_validate_json(await encoded_detail(service, caller, run_id))


async def encoded_detail(service: Service, caller: Caller, run_id: str) -> bytes:
    snapshot, run = await service.run(caller, run_id)
    if known := service.index.details.known(run.journal):
        return known

    def make(state: Tree) -> bytes:
        return _detail(snapshot, run, segments.load(state, run)).model_dump_json().encode()

    # The chain starts from the run's id, so its end stands for the run and all that it did.
    reading = Reading(
        run.journal, snapshot.world.state, make, lambda state: state.walk(layout.journal(run_id))
    )
    return (await service.index.details.of([reading]))[0]


async def listed(
    service: Service, caller: Caller, wanted: RunFilter, limit: int = 50, cursor: str | None = None
) -> Page[Run]:
    return Page[Run].model_validate_json(await encoded_page(service, caller, wanted, limit, cursor))


async def encoded_page(
    service: Service, caller: Caller, wanted: RunFilter, limit: int, cursor: str | None
) -> bytes:
    caller.require("read")
    listing = await service.index.now(service.mirror)
    # A delegation ends with no commit, so a page is kept for a second at most.
    specs, second = listing.snapshot.world.specs.commit, int(time.monotonic())
    key = (listing.commit, specs, second, caller, wanted, limit, cursor)
    if known := service.index.pages.known(key):
        return known
    found = await _search(listing, caller, wanted, limit + 1, cursor)
    items = b",".join(_row(service, listing.snapshot, run) for run in found[:limit])
    last = orjson.dumps(place(found[limit - 1]) if found[limit:] else None)
    return service.index.pages.keep(key, b'{"items":[%b],"next":%b}' % (items, last))


def _row(service: Service, snapshot: Snapshot, run: Summary) -> bytes:
    key = run.run, run.journal
    return service.index.pages.known(key) or service.index.pages.keep(
        key, shape(snapshot, run).model_dump_json().encode()
    )


async def _search(
    listing: Listing, caller: Caller, wanted: RunFilter, count: int, cursor: str | None
) -> list[Summary]:
    """Newest first."""
    runs, found = listing.oldest_first, []
    before = wanted.before and wanted.before.removesuffix("Z")
    ends = [bisect_left(runs, end, key=place) for end in (cursor, before) if end]
    first = bisect_left(runs, (wanted.since or "").removesuffix("Z"), key=place)
    for looked, at in enumerate(reversed(range(first, min(ends, default=len(runs)))), 1):
        if _fits(runs[at], wanted) and listing.snapshot.may(caller, "read", runs[at]):
            found.append(runs[at])
            if len(found) == count:
                break
        if not looked % RUNS_PER_TURN:
            await asyncio.sleep(0)
    return found


def _fits(run: Summary, wanted: RunFilter) -> bool:
    label, _, value = (wanted.label or "").partition("=")
    return (
        wanted.phase in (None, run.phase)
        and wanted.team in (None, run.team)
        and wanted.schedule in (None, run.schedule)
        and wanted.owner in (None, run.labels.get(OWNER))
        and (not wanted.mission or f"{run.mission}.".startswith(f"{wanted.mission}."))
        and (not wanted.label or run.labels.get(label) == value)
    )


def _detail(snapshot: Snapshot, run: Summary, stored: Stored) -> RunDetail:
    state, veil = stored.state, Veil.of(snapshot)
    return RunDetail(
        **dict(shape(snapshot, run)),
        goal=state.started.goal,
        inputs=state.started.inputs,
        answer=veil.text(state.finished.answer) if state.finished else "",
        output=orjson.loads(veil.json(orjson.dumps(state.output))),
        files=state.delivered.files if state.delivered else [],
        artifacts=list(state.delivered.artifacts) if state.delivered else [],
        steps=[Step.model_validate(vars(each)) for each in subtasks.of(stored)],
        waits=list(_waits(run, state)),
        events=len(stored.events),
    )


def _waits(run: Summary, state: RunState) -> Iterator[Wait]:
    if run.finished_at:
        return
    yield from (Wait(type=each.type, id=each.id, until=each.expires_at) for each in run.requests)
    yield from (Wait(type="signal", id=key, until=state.mail.awaited[key]) for key in state.mail.missed)
    if until := run.retry_at or (None if state.mail.missed else run.wake_at):
        yield Wait(type="time", id=None, until=until)
