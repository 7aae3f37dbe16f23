from collections.abc import AsyncIterator, Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse

from runner.api.service import streams
from runner.api.service.feed import POSITION
from runner.api.service.refusals import Refusal
from runner.gateway.replies import refused
from runner.gateway.rest.routing import FRAME, needs, of
from runner.shapes.base import Id, Limit
from runner.shapes.runs import Count, Events

PIECE_BYTES = 8192

router = APIRouter(tags=["events"])
Position = Annotated[
    str | None, Query(pattern=POSITION, description="`start`, or a position that was given.")
]


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


STREAM: dict[str, Any] = needs("read") | {
    "response_class": Response,  # which has no media type, so errors keep theirs
    "responses": {200: {"content": {EventStream.media_type: {"schema": FRAME}}}},
}


@router.get("/events", **needs("read"))
async def list_events(
    request: Request, team: Id | None = None, limit: Limit = 50, cursor: Position = None
) -> Events:
    """Of all the runs that the caller may read, or a team's. Each run's are in order."""
    return await streams.of_all(*of(request), team, limit, cursor)


@router.get("/events/stream", **STREAM)
async def stream_events(
    request: Request,
    team: Id | None = None,
    cursor: Position = None,
    last: Annotated[str | None, Header(alias="Last-Event-ID", pattern=POSITION)] = None,
) -> EventStream:
    """The same as they come, from now on unless a position is given."""
    service, caller = of(request)
    source = streams.OfAll(service, team)
    return await _stream(streams.batches(service, caller, source, await source.start(caller, last or cursor)))


@router.get("/runs/{run}/events", **needs("read"))
async def list_run_events(
    request: Request, run: Id, limit: Limit = 50, cursor: Count | None = None
) -> Events:
    """Its journal. A position is the seq of the last event."""
    return await streams.of_run(*of(request), run, limit, cursor)


@router.get("/runs/{run}/events/stream", **STREAM)
async def stream_run_events(
    request: Request,
    run: Id,
    cursor: Count | None = None,
    last: Annotated[Count | None, Header(alias="Last-Event-ID")] = None,
) -> EventStream:
    """The same as they come, from the first unless a position is given, until the run has ended."""
    service, caller = of(request)
    return await _stream(streams.batches(service, caller, streams.OfRun(service, run), last or cursor or "0"))


async def _stream(batches: AsyncIterator[streams.Batch]) -> EventStream:
    """The first batch comes before the reply begins, so that a refusal has its status."""
    # nginx would hold the events back.
    return EventStream(_frames(await anext(batches), batches), headers={"X-Accel-Buffering": "no"})


async def _frames(batch: streams.Batch, rest: AsyncIterator[streams.Batch]) -> AsyncIterator[bytes]:
    """JSON has no line breaks, and a position only letters, digits and a few signs."""
    try:
        while True:
            for piece in _pieces(batch):
                yield piece
            if batch.run and batch.run.finished_at and not batch.has_more:
                yield b"event: end\ndata: %b\n\n" % batch.run.model_dump_json().encode()
                return
            batch = await anext(rest)
    except Refusal as refusal:
        yield b"event: refused\ndata: %b\n\n" % bytes(refused(refusal).body)


def _pieces(batch: streams.Batch) -> Iterator[bytes]:
    """The events are shared, and each stream copies only as much as it sends at once."""
    piece = b"" if batch.events else b"event: heartbeat\nid: %b\ndata: {}\n\n" % batch.position.encode()
    for position, told in batch.events:
        if len(piece) > PIECE_BYTES:
            yield piece
            piece = b""
        piece += b"id: %b\ndata: %b\n\n" % (position.encode(), told.json)
    yield piece
