"""Takes a run in hand: a new one, or one that was paused or whose holder is gone. Nothing is pushed yet."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from runner.core import clock
from runner.git.tree import Tree
from runner.run import checkpoint, events, layout, segments, settling
from runner.run.amounts import left
from runner.run.context import Run
from runner.run.holder import Holder
from runner.run.journal import BrokenJournal, NewerJournal
from runner.run.summary import Summary
from runner.state.store import BlobIds


def begin(holder: Holder, run_id: str, started: events.RunStarted, expected: BlobIds) -> Run:
    run = Run(holder, segments.empty(run_id), {**expected, layout.summary(run_id): None})
    run.emit(started)
    return run


async def reopen(holder: Holder, state: Tree, summary: Summary, expected: BlobIds, *, adopt: bool) -> Run:
    """With `adopt`, the steps that a dead process left on this machine are taken over too."""

    def load() -> segments.Stored:
        stored = segments.load(state, summary, exact=True)
        checkpoint.restore(stored.state, holder.store, holder.sources.of(stored.state.started.source))
        return stored

    stored = await asyncio.to_thread(load)
    if not all(request.asked.is_known for request in stored.state.requests.values()):
        raise NewerJournal(f"{summary.run} has a new type of request, so it is left to a newer runner.")
    last = summary.lease.holder if summary.lease else None
    died_here = last in {holder.id, *holder.live.dead()}
    local_lines = holder.live.lines(last, summary.run) if adopt and last and died_here else []
    path = layout.summary(summary.run)
    run = Run(holder, stored, {**expected, path: state.oid(path)})
    is_whole = bool(local_lines) and _adopt(run, stored, local_lines)
    if run.state.is_held:
        run.emit(events.RunRecovered(not died_here, _unseen_seconds(run, summary, died_here)))
        if is_whole:
            abandon_calls(run, "The runner died during this call.")
            _settle_unstarted(run, last)
        else:
            _book_allowance(run)
        settling.observe_all(run)
    return run


def abandon_calls(run: Run, why: str) -> None:
    for task in list(run.state.ledger.in_flight):
        run.emit(events.ModelFailed(why, maybe_billed=True), task)


def _adopt(run: Run, stored: segments.Stored, lines: list[bytes]) -> bool:
    """Takes over the steps that a dead process did not push. Says whether its journal was whole."""
    with suppress(BrokenJournal):
        for event, line in stored.extend(lines):
            run.keep(event, line)
        return True
    return False


def _unseen_seconds(run: Run, summary: Summary, died_here: bool) -> float:
    """It worked no longer than its lease lasted, or than it was allowed to."""
    ledger = run.state.ledger
    ends = [summary.lease.until if summary.lease else ledger.last_time, *[clock.later(0)] * died_here]
    seconds = clock.seconds_between(ledger.last_time, min(ends))
    if ledger.allowance.seconds is not None:
        seconds = min(
            seconds, ledger.allowance.seconds - ledger.seconds - ledger.unbooked_seconds(ledger.last_time)
        )
    return max(0, seconds)


def _book_allowance(run: Run) -> None:
    """The last holder may have spent all that it was allowed to, and left no trace of it."""
    lost = left(run.state.ledger.allowance, run.state.ledger.spent)
    run.emit(events.AllowanceLost(replace(lost, seconds=0)))


def _settle_unstarted(run: Run, holder: str | None) -> None:
    for effect in run.state.effects.values():
        if effect.intent.holder == holder and not (effect.has_started or effect.receipt):
            run.emit(events.EffectSettled(effect.intent.id, "not_done", "The runner died before it began."))
