"""Ends each changed journal with an event that says so, once it is sure that the run means what it did."""

from collections.abc import Iterator
from dataclasses import dataclass

from runner.core.errors import RunnerError, UsageError
from runner.core.secrets import Redactor
from runner.git.repository import Repository
from runner.history.audit import derived
from runner.history.purge.contents import cannot
from runner.history.purge.record import Record
from runner.run import events, layout, operations, segments
from runner.run.segments import Stored
from runner.run.summary import Seal, Summary, read_summaries, summarize
from runner.state import records
from runner.state.archive import State

# Purging is for what people, models and tools wrote. These say what happened, in whichever event.
_FACTS = (
    "id", "step", "note", "mission", "team", "agent", "labels", "schedule", "trigger", "revision", "provider",
    "model", "cost_source", "tool", "effect", "outcome", "approval", "holder", "deadline", "day", "type",
    "decision", "principal", "approvers", "phase", "verb", "verdict", "subtask", "branch", "shelf",
    "intent",
)  # fmt: skip


@dataclass(frozen=True)
class Sealed:
    summary: Summary
    seqs: list[int]
    files: dict[str, bytes]


def seal(repository: Repository, old: State, new: State, summary: Summary, record: Record) -> Sealed:
    """`new` is `old` without the secret."""
    run = summary.run
    try:
        before = segments.load(old, summary, exact=True)
    except RunnerError as error:
        raise _would_hide(error.cause, error.suggestion) from None
    after = segments.empty(run, exact=True)
    try:
        after.read_all(new.read(new.walk(layout.journal(run))))
        lease = read_summaries(new, [run])[run].lease
    except (RunnerError, LookupError, ValueError):
        raise cannot(f"the structure of the journal of {run}") from None
    for seq, field in _changed_facts(before, after):
        raise cannot(f"`{field}` in event {seq} of {run}")
    seals = {seq: each for seq, each in after.chain.purged.items() if before.chain.purged.get(seq) != each}
    if not seals:
        return Sealed(summary, [], {})
    if not after.state.finished and (tool := _cut_short(after)):
        raise UsageError(
            f"Nothing was purged: {run} called {tool} with the value, and has yet to hear how that went.",
            f"Let it go on until it has (see `runner approvals`), or run `runner cancel {run}`.",
        )
    purged = events.Purged(record.id, record.principal, record.reason, {str(n): s for n, s in seals.items()})
    event, line = after.chain.write(purged, None, None, Redactor())
    files = {each.path: each.content for each in after.tail.extended(run, [(event.seq, line)])}
    summary = summarize(after.state, lease, Seal(after.chain.length, after.chain.head))
    places = [layout.summary(run), *[layout.active(run)] * (not after.state.finished)]
    files |= dict.fromkeys(places, records.encode(summary))
    # A call whose arguments changed has another fingerprint. The old marker stays, against a repeat.
    for effect in after.state.effects.values():
        if effect.intent.effect == "external" and after.state.attempts(effect.call):
            files[f"{layout.effects(effect.call)}/{run}"] = b""
    found = old.walk(layout.folder(run)) | {path: entry for path in places if (entry := old.entry(path))}
    for fault in (each for each in derived.check(repository, old, before, found) if each.where in files):
        raise _would_hide(f"{fault.where}: {fault.problem}", fault.advice)
    return Sealed(summary, sorted(seals), new.recalling(files, ()) | files)


def _would_hide(cause: str, advice: str) -> RunnerError:
    return RunnerError(f"Nothing was purged. {cause}", f"Mend that first, or a purge would hide it. {advice}")


def _cut_short(stored: Stored) -> str | None:
    """A call that holds the mark is answered with "Not run", which must not be said of one that was."""
    waiting: dict[tuple[str | None, str], events.EffectIntended] = {}
    for event in stored.events:
        if isinstance(data := event.data, events.EffectIntended):
            if event.seq in stored.chain.purged and not operations.person_of(data):
                waiting[event.task, data.step.rpartition("/")[2]] = data
        elif isinstance(data, events.ToolFinished):
            waiting.pop((event.task, str(data.call)), None)
    return next((each.tool for each in waiting.values()), None)


def _changed_facts(before: Stored, after: Stored) -> Iterator[tuple[int, str]]:
    for old, new in zip(before.events, after.events, strict=True):
        ending = ("reason",) * isinstance(old.data, events.RunFinished | events.RunPaused)
        for field in (*_FACTS, *ending) if old.seq in after.chain.purged else ():
            if getattr(old.data, field, None) != getattr(new.data, field, None):
                yield old.seq, field
