"""The events that a caller may read, in pages and as they come. A stream is one page after another."""

import asyncio
import time
from bisect import bisect_left
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Protocol

from pydantic import ValidationError

from runner.api.service import runs
from runner.api.service.callers import Caller
from runner.api.service.feed import MOST_BYTES, MOST_EVENTS, START, Position, Span, Told, length
from runner.api.service.mirror import FRESH_SECONDS
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.history import narration
from runner.models.messages import Json
from runner.run import events
from runner.run.summary import Summary
from runner.shapes.base import Page
from runner.shapes.runs import Event, Events, LogLine, Run
from runner.state.records import adapter

HEARTBEAT_SECONDS = 15


@dataclass(frozen=True)
class Batch:
    events: list[tuple[str, Told]]  # each with the position just past it
    position: str
    has_more: bool
    run: Run | None = None  # how it stands, if they are of one run


class Source(Protocol):
    async def __call__(self, caller: Caller, position: str, limit: int) -> Batch: ...


@dataclass(frozen=True)
class OfRun:
    """A position is the seq of the last event."""

    service: Service
    run: str

    async def __call__(self, caller: Caller, position: str, limit: int) -> Batch:
        after, (snapshot, run) = int(position), await self.service.run(caller, self.run)
        if after > length(run):  # another server may be ahead
            await self.service.mirror.afresh()
            snapshot, run = await self.service.run(caller, self.run)
        if after > length(run):
            raise Refusal("gone", f"{self.run} has only {length(run)} events.", "Read them from the start.")
        wanted = [(run, Span(run.run, after, length(run)))] if after < length(run) else []
        told = [
            each for chunk in await self.service.index.feed.events(snapshot, wanted) for each in chunk[:limit]
        ]
        last = after + len(told)
        return Batch(
            [(str(each.seq), each) for each in told], str(last), last < length(run), runs.shape(snapshot, run)
        )


@dataclass(frozen=True)
class OfAll:
    service: Service
    team: str | None = None

    async def start(self, caller: Caller, position: str | None) -> str:
        """Without one, now. One from another server must not be ahead of this one."""
        caller.require("read")
        mirror = self.service.mirror
        now = (await mirror.now()).world.state.commit
        if position not in (None, START, now):
            await mirror.afresh()
        return position or now

    async def __call__(self, caller: Caller, position: str, limit: int) -> Batch:
        caller.require("read")
        service, at = self.service, Position.parse(position)
        listing = await service.index.now(service.mirror)
        if position == listing.commit:
            return Batch([], position, False)
        at = replace(at, target=at.target or listing.commit)
        window = await service.index.feed.window(listing, at.base, at.target)
        wanted: list[tuple[Summary, Span]] = []
        room = limit + 1
        for looked, span in enumerate(islice(window, bisect_left(window, (at.run,)), None), 1):
            if not looked % runs.RUNS_PER_TURN:
                await asyncio.sleep(0)
            run = listing.runs.get(span.run)
            if run and self.team in (None, run.team) and listing.snapshot.may(caller, "read", run):
                after, last = max(span.after, at.seq * (span.run == at.run)), min(span.last, length(run))
                wanted += [(run, Span(run.run, after, last))] * (after < last)
                if (room := room - max(0, last - after)) <= 0:
                    break
        told = _first(wanted, await service.index.feed.events(listing.snapshot, wanted), limit)
        found = [(f"{at.base}~{at.target}~{each.run}~{each.seq}", each) for each in told]
        if len(told) < limit + 1 - room:
            return Batch(found, found[-1][0], True)
        return Batch(found, at.target, at.target != listing.commit)


async def batches(
    service: Service, caller: Caller, source: Source, position: str, patience: float = HEARTBEAT_SECONDS
) -> AsyncIterator[Batch]:
    """It never ends, except with a Refusal. The first comes at once, and an empty one after `patience`."""
    due = 0.0
    while True:
        # The token may have been revoked, or a delegation have ended.
        caller = (snapshot := await service.mirror.now()).still(caller)
        batch = await source(caller, position, MOST_EVENTS)
        position = batch.position
        if batch.events or time.monotonic() >= due:
            yield batch
            due = time.monotonic() + patience
        if not batch.has_more:
            await service.mirror.after(snapshot, due - time.monotonic())


async def follow(
    service: Service, caller: Caller, run_id: str, after: int = 0
) -> AsyncIterator[tuple[list[Event], Run]]:
    """The events that are new, and how the run then stands. It comes at least once a second, and never ends.

    Until the last of them, a run that has ended is still Running.
    """
    async for batch in batches(service, caller, OfRun(service, run_id), str(after), FRESH_SECONDS):
        assert batch.run
        unfinished: Json = {"phase": "Running", "reason": "Working", "finished_at": None, "waits_for": []}
        yield decoded(batch), batch.run.model_copy(update=unfinished if batch.has_more else {})


async def of_run(service: Service, caller: Caller, run: str, limit: int, cursor: str | None) -> Events:
    return _page(await OfRun(service, run)(caller, cursor or "0", limit))


async def of_all(
    service: Service, caller: Caller, team: str | None, limit: int, cursor: str | None
) -> Events:
    source = OfAll(service, team)
    return _page(await source(caller, await source.start(caller, cursor or START), limit))


async def logs(
    service: Service, caller: Caller, run: str, limit: int = 50, cursor: str | None = None
) -> Page[LogLine]:
    """The events in words, without those that only keep the books."""
    lines: list[LogLine] = []
    while True:
        batch = await OfRun(service, run)(caller, cursor or "0", MOST_EVENTS)
        lines += filter(None, map(_in_words, decoded(batch)))
        if lines[limit:] or not batch.has_more:
            return Page(items=lines[:limit], next=str(lines[limit - 1].seq) if lines[limit:] else None)
        cursor = batch.position


def decoded(batch: Batch) -> list[Event]:
    return [Event.model_validate_json(told.json) for _, told in batch.events]


def _first(wanted: list[tuple[Summary, Span]], chunks: list[list[Told]], limit: int) -> list[Told]:
    """Up to the first span that is cut short."""
    told: list[Told] = []
    room = MOST_BYTES
    for (_, span), chunk in zip(wanted, chunks, strict=True):
        told += chunk
        if chunk[-1].seq < span.last or (room := room - sum(len(each.json) for each in chunk)) < 0:
            break
    return told[:limit]


def _page(batch: Batch) -> Events:
    return Events(
        items=decoded(batch), next=batch.position if batch.has_more else None, position=batch.position
    )


def _in_words(told: Event) -> LogLine | None:
    with suppress(KeyError, ValidationError):  # a newer runner's
        data = adapter(events.KINDS[told.type]).validate_python(told.data)
        event = events.Event(told.seq, told.time, told.task, told.agent, data)
        if text := narration.describe(event, why=True):
            return LogLine(seq=told.seq, time=told.time, speaker=narration.speaker(event), text=text)
    return None
