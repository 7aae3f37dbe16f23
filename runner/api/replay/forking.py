"""A rehearsal that starts from a step of a run: the journal stands up to there, and a live model goes on."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from runner.api.hosting import Decider
from runner.api.improvising import require_prices, use
from runner.api.rehearsing import go_through, unlock
from runner.api.replay.recording import Recording
from runner.core.errors import UsageError
from runner.git.repository import Commit
from runner.mission.brief import Brief
from runner.mission.job import Job
from runner.mission.steps import LONE
from runner.reconcile.progress import Progress
from runner.run import events, layout, operations, requests, segments, settling
from runner.run.budget import Purse
from runner.run.context import Run
from runner.run.ledger import ESTIMATED, Charge
from runner.run.state import RunState
from runner.run.summary import summarize
from runner.workspace.changes import Changes
from runner.workspace.source import Base


@dataclass(frozen=True)
class Sequel:
    """What came after the step. The costs are named as in `history.sums`."""

    phase: str
    reason: str
    message: str
    answer: str
    retry_at: str | None
    models: list[str]
    tokens: int
    calls: int
    cost_usd: float | None
    estimated_usd: float
    unpriced_calls: int
    diff: str


@dataclass(frozen=True)
class Fork:
    run: str
    step: int
    original: Sequel
    fork: Sequel


async def fork(
    recording: Recording, step: int, model: str | None, progress: Progress, decide: Decider
) -> Fork:
    stored, brief = _up_to(recording, step), _brief(recording, model)
    state, original = stored.state, recording.journal.state
    await unlock(recording.site, brief)
    async with recording.hosted(progress) as (host, holder, source):
        # Both before anything is spent.
        recording.require(source, original.ground.blobs, step)
        base, last_base = [await recording.base(source, each.ground) for each in (state, original)]
        files, state.started = _files(state), await recording.started(host)
        run = Run(holder, stored, {layout.summary(state.id): None})
        run.catalogs = lambda: [brief.pinned.catalog, brief.live.catalog]
        _take_over(run)
        surroundings = host.surroundings(brief, state.started.revision)
        surroundings = replace(surroundings, shared_state=lambda: recording.world.state)
        purse = Purse(run, brief.mission.budget, brief.is_priced)
        await go_through(
            Job(run, brief, base, purse, host.facilities, surroundings, is_rehearsal=True), decide
        )
        run.close()
        at_step = Commit(base.revision, base.difference(files), "", datetime.fromtimestamp(0, UTC))
        start = await source.base(await source.commit(at_step))
        return Fork(
            *(state.id, step),
            await _sequel(original, step, start, last_base, files),
            await _sequel(state, step, start, base, files),
        )


def _up_to(recording: Recording, step: int) -> segments.Stored:
    run, journal = recording.summary.run, recording.journal.events
    first = next((each.seq for each in journal if isinstance(each.data, events.RoundStarted)), None)
    if not first:
        raise UsageError(f"{run} has not begun its work.", f"Use `runner try {recording.summary.mission}`.")
    if step > len(journal):
        raise UsageError(f"{run} has no step {step}.", f"`runner logs {run}` shows its {len(journal)} steps.")
    stored = segments.empty(run)
    # What comes before the first round only says what the run works on.
    for event in journal[: max(step, first - 1)]:
        stored.state.apply(event)
        stored.chain.length = event.seq
    if stored.state.finished:
        raise UsageError(
            f"At step {step} {run} has ended.", f"Choose an earlier one from `runner logs {run}`."
        )
    return stored


def _brief(recording: Recording, model: str | None) -> Brief:
    """As for any run that goes on, today's providers and policies apply."""
    pinned = recording.brief.pinned
    live = pinned if recording.is_on_work_tree else recording.world.blueprint
    if model:
        catalog = copy.copy(pinned.catalog)
        catalog.agents, catalog.teams = dict(catalog.agents), dict(catalog.teams)
        catalog.providers = live.catalog.providers | catalog.providers
        use(catalog, model)
        pinned = replace(pinned, catalog=catalog)
    require_prices(brief := Brief(recording.brief.name, pinned, live))
    return brief


def _take_over(run: Run) -> None:
    """Whatever was under way at the step starts again."""
    run.emit(events.RunClaimed(run.holder.id))
    run.state.ledger.in_flight.clear()
    for task in run.state.tasks.values():
        task.started_calls.clear()
    for effect in run.state.effects.values():
        if operations.is_operation(effect.intent) and not (effect.receipt or effect.proof):
            run.emit(events.EffectSettled(effect.intent.id, "not_done", "The fork begins it again."))
    settling.observe_all(run)
    for request in run.state.open_requests:
        requests.withdraw(run, request, "The fork asks again if it must.")


def _files(state: RunState) -> Changes:
    """What was merged, and what agents who are still at work have changed."""
    files = dict(state.files)
    for task in (each for each in state.tasks.values() if each.round == len(state.rounds)):
        subtask = task.id.partition("/")[2].partition("#")[0] or LONE
        is_given_up = task.finished and task.finished.failure and subtask != LONE
        if subtask not in state.round.answers and not is_given_up:
            files |= task.files
    return files


async def _sequel(state: RunState, step: int, start: Base, base: Base, before: Changes) -> Sequel:
    """Its diff leaves out the files that only others changed."""
    files, summary = _files(state), summarize(state)
    diff = await start.diff({path: base.entry(path, files) for path in {*before, *files}})
    charges = [each for seq, each in state.ledger.charges.items() if seq > step]
    priced = [each for each in charges if each.usd is not None]
    models = (f"{each.request.provider}/{each.request.model}" for each in charges if each.request)
    return Sequel(
        *(summary.phase, summary.reason, summary.message, state.finished.answer if state.finished else ""),
        retry_at=summary.retry_at,
        models=list(dict.fromkeys(models)),
        tokens=sum(each.spend.tokens for each in charges),
        calls=len(charges),
        cost_usd=_usd(priced) if priced or not charges else None,
        estimated_usd=_usd(each for each in priced if each.source == ESTIMATED),
        unpriced_calls=len(charges) - len(priced),
        diff=diff.decode(errors="replace"),
    )


def _usd(charges: Iterable[Charge]) -> float:
    return round(sum(each.usd or 0 for each in charges), 10)
