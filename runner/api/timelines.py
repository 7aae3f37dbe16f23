"""Runs as spans of time."""

from collections.abc import Iterator
from dataclasses import dataclass

from runner.core import clock
from runner.history import journals, spans
from runner.history.selection import Selection
from runner.history.span import Span
from runner.reconcile.past import Past
from runner.reconcile.plan import is_held
from runner.run.segments import Stored
from runner.run.summary import Summary, summarize


@dataclass(frozen=True)
class Timeline:
    stored: Stored
    run: Span

    @property
    def summary(self) -> Summary:
        return summarize(self.stored.state)


def one(past: Past, name: str) -> Timeline:
    """Of a run or a conversation."""
    from runner.api import auditing, looking

    if conversation := auditing.conversation(past.site, name):
        return Timeline(conversation, spans.of(conversation))
    return until_now(past, looking.history(past.site, past.world, looking.find_run(past.world, name)))


def chosen(past: Past, selection: Selection) -> list[str]:
    """Oldest first."""
    query = f"SELECT run FROM ({selection.runs()}) ORDER BY started_at NULLS FIRST, run"
    return [run for (run,) in past.history.database.execute(query).fetchall()]


def journals_of(past: Past, runs: list[str]) -> Iterator[Stored]:
    for each in journals.read(past.world.state, runs):
        if each.problem:
            past.notice(f"warning: {each.problem} Its spans end there.")
        if each.has_started:
            yield each.stored


def latest(past: Past, selection: Selection, limit: int) -> tuple[list[Timeline], int]:
    """And how many there are in all."""
    runs = chosen(past, selection)
    found = (until_now(past, stored) for stored in journals_of(past, runs[-limit:]))
    return sorted(found, key=lambda each: each.run.start), len(runs)


def until_now(past: Past, stored: Stored) -> Timeline:
    now, active = clock.now(), past.world.active.get(stored.state.id)
    is_lost = stored.state.is_held and not (active and is_held(active, now, past.site.live.dead()))
    return Timeline(stored, spans.of(stored, now, is_lost=is_lost))
