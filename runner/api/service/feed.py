"""Pushed events, read and encoded once for all streams. What is not pushed can be lost, so none has it.

Runs have no common clock, so the order of all events is that of the state's commits. Between two commits it
is by run, then by seq. Any server can work that out again from the two ids, so a position needs no store.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import orjson

from runner.api.service.listing import Listing, readable
from runner.api.service.readings import Reading, Readings
from runner.api.service.refusals import Refusal
from runner.api.service.snapshot import Snapshot
from runner.api.service.veil import BLANKS, Veil
from runner.git.tree import Tree
from runner.history import journals
from runner.run import segments
from runner.run.summary import Summary
from runner.state import forgetting
from runner.state.archive import State

MOST_EVENTS, MOST_BYTES = 200, 64 * 1024  # at a time, which is all that a slow reader holds
KEPT_BYTES = 16 * 2**20
SPAN_BYTES = 150
START = "start"
_COMMIT = "[0-9a-f]{40}|[0-9a-f]{64}"
POSITION = rf"^({START}|{_COMMIT})(?:~({_COMMIT})~([A-Za-z0-9._-]{{1,250}})~([0-9]{{1,9}}))?$"
GONE = Refusal(
    "gone",
    "The state's history lacks this position, as it does after a purge or a restore.",
    "List the runs again, and follow from now.",
)


class Told(NamedTuple):
    run: str
    seq: int
    json: bytes


class Span(NamedTuple):
    """The events that a run gained."""

    run: str
    after: int
    last: int


@dataclass(frozen=True, slots=True)
class Position:
    """Past all events up to `base`, and on the way to `target`, past that event of that run."""

    base: str
    target: str = ""
    run: str = ""
    seq: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := re.fullmatch(POSITION, text)):
            raise Refusal(
                "invalid_request", "This is no position.", "Send one as a page or an event gave it."
            )
        return cls(found[1], found[2] or "", found[3] or "", int(found[4] or 0))

    def __str__(self) -> str:
        return f"{self.base}~{self.target}~{self.run}~{self.seq}" if self.target else self.base


class Feed:
    def __init__(self) -> None:
        self._windows: Readings[list[Span]] = Readings(KEPT_BYTES, lambda spans: SPAN_BYTES * len(spans))
        self._events: Readings[list[Told]] = Readings(
            KEPT_BYTES, lambda told: sum(SPAN_BYTES + len(each.json) for each in told)
        )

    async def window(self, listing: Listing, base: str, target: str) -> list[Span]:
        """What lies between two commits, by run."""
        state = listing.snapshot.world.state
        reading = Reading((base, target), state, lambda state: _window(listing, state, base, target))
        return (await self._windows.of([reading]))[0]

    async def events(self, snapshot: Snapshot, wanted: Sequence[tuple[Summary, Span]]) -> list[list[Told]]:
        """The first of each span, and at least one. Their text is today's, so what was purged stays out."""
        return await self._events.of([_reading(snapshot, run, span) for run, span in wanted])


def length(run: Summary | None) -> int:
    return run.journal.events if run and run.journal else 0


def _window(listing: Listing, state: Tree, base: str, target: str) -> list[Span]:
    before, after = _lengths(listing, state, base), _lengths(listing, state, target)
    now = {run: length(listing.runs.get(run)) for run in sorted(before | after)}
    spans = (Span(run, before.get(run, last), after.get(run, last)) for run, last in now.items())
    return [each for each in spans if each.after < each.last]


def _lengths(listing: Listing, state: Tree, commit: str) -> dict[str, int]:
    """Of the journals at that commit, where they may differ from today's."""
    if commit == START:
        return dict.fromkeys(listing.runs, 0)
    assert isinstance(state, State)
    if len(commit) != len(state.commit):  # of the other hash, which git would take for a ref's name
        raise GONE
    then = state.at(commit)
    is_state = listing.snapshot.observer.store.link.brings(commit) and then.entry("FORMAT")
    # The remote may still serve files that were purged, which must not come back into the cache.
    if not is_state or forgetting.names(then) != forgetting.names(state):
        raise GONE
    runs = [each.run for each in journals.differences(then, state)]
    found = readable(then, runs)
    return {run: length(found.get(run)) for run in runs}


def _reading(snapshot: Snapshot, run: Summary, span: Span) -> Reading[list[Told]]:
    """It reads one segment."""
    seqs = range(span.after + 1, min(span.last, span.after + MOST_EVENTS) + 1)

    def make(state: Tree) -> list[Told]:
        path, first = segments.holding(state, run.run, seqs[0])
        lines = state.read([path]).get(path, b"").splitlines()[seqs[0] - first :]
        told, room, veil = [], MOST_BYTES, Veil.of(snapshot)
        for seq, line in zip(seqs, lines or [b""], strict=False):
            told.append(Told(run.run, seq, _encoded(run, seq, line, veil)))
            if (room := room - len(line)) < 0:
                break
        return told

    def paths(state: Tree) -> list[str]:
        return [segments.holding(state, run.run, seqs[0])[0]]

    return Reading((run.journal, seqs), snapshot.world.state, make, paths)


def _encoded(run: Summary, seq: int, line: bytes, veil: Veil) -> bytes:
    """The line is not decoded into today's classes, so a newer runner's events pass too."""
    about = {
        "run": run.run,
        "seq": seq,
        "time": run.started_at,
        "type": "unreadable",
        "task": None,
        "agent": None,
    }
    try:
        stored = orjson.loads(line)
        data = veil.json(orjson.dumps(stored["data"] | BLANKS.get(stored["type"], {})))
    except (ValueError, LookupError, TypeError):
        return orjson.dumps(about | {"data": {}})
    header = {name: stored[name] for name in ("time", "type", "task", "agent") if name in stored}
    return orjson.dumps(about | header | {"data": orjson.Fragment(data)})
