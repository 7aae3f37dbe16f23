"""All that the page says of one run."""

from dataclasses import dataclass, field

from runner.core import clock
from runner.history import spans
from runner.history.journals import Journal
from runner.history.report import gantt, patch, transcript
from runner.history.report.detail import Detail
from runner.history.span import Span
from runner.run import events
from runner.run.events import Event
from runner.run.segments import Stored


@dataclass(frozen=True)
class Chapter:
    journal: Journal
    span: Span | None = None  # None if the journal has no start that can be read
    chart: gantt.Gantt | None = None
    verdicts: list[tuple[int, Event]] = field(default_factory=list)  # checks and reviews, with their round
    tasks: dict[str, list[transcript.Step]] = field(default_factory=dict)
    diff: patch.Patch | patch.Missing | None = None


def of(journal: Journal, diff: bytes | patch.Missing | None, detail: Detail) -> Chapter:
    if not journal.has_started:
        return Chapter(journal)
    stored = journal.stored
    span = spans.of(stored, None if journal.problem else clock.now())
    tasks = transcript.of(stored, detail) if detail.transcripts else {}
    linked = {seq for steps in tasks.values() for step in steps for seq in step.seqs}
    shown = patch.of(diff, detail) if isinstance(diff, bytes) else diff
    return Chapter(journal, span, gantt.of(span, linked, detail), verdicts_of(stored), tasks, shown)


def verdicts_of(stored: Stored) -> list[tuple[int, Event]]:
    found, number = [], 0
    for event in stored.events:
        number += isinstance(event.data, events.RoundStarted)
        if isinstance(event.data, events.CommandRan | events.Reviewed):
            found.append((number, event))
    return found
