"""Outside effects: the intent is pushed first, and the receipt after."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from runner.core import clock
from runner.core.ids import digest, nonce
from runner.models.messages import Json
from runner.run import events, inbox, layout
from runner.run.budget import Purse
from runner.run.context import Run
from runner.run.events import EffectIntended, EffectSettled, RunPaused
from runner.run.halts import Outage, Postponed
from runner.run.settling import observe, settle, sit_out_doubt, time_to_start, withdraw_settled
from runner.run.state import Effect


class NotStarted(Exception):
    """The tool certainly never began."""


@dataclass(frozen=True)
class Wish:
    """A call that an agent wants made."""

    task: str | None
    step: str
    tool: str
    effect: Literal["workspace", "idempotent", "external"]
    arguments: Json
    definition: Json
    timeout: float
    # Gives the id of the approval, if one is needed, or raises. It is told whether the call was made before.
    admit: Callable[[bool], str | None]
    start: Callable[[EffectIntended, datetime], Awaitable[EffectSettled]]
    # Looks outside for proof that a call with no receipt took effect.
    probe: Callable[[Effect], Awaitable[EffectSettled | None]] | None = None
    paths: Sequence[str] = ()


async def perform(purse: Purse, wish: Wish) -> EffectSettled:
    """The step's receipt, whether the call is made now or was made before."""
    run = purse.run
    await sit_out_doubt(run, wish.step)
    while not (receipt := await _probed_receipt(run, wish)):
        _approval(run, wish)
        _keep_within_shift(run, wish)
        await purse.reserve_time(wish.timeout)
        await run.before_effect()
        if not _receipt(run, wish.step):
            intent = _intent(run, wish, _approval(run, wish))
            run.emit(intent, wish.task)
            if wish.effect == "workspace":  # it leaves nothing in doubt, so it may be cut short
                await _carry_out(run, wish, intent)
                continue
            task = asyncio.create_task(_carry_out(run, wish, intent))
            run.performing.add(task)
            task.add_done_callback(run.performing.discard)
            await asyncio.shield(task)
    return receipt


async def _probed_receipt(run: Run, wish: Wish) -> EffectSettled | None:
    for effect in run.state.attempts_at(wish.step):
        if effect.is_open and wish.probe and (found := await wish.probe(effect)) and effect.is_open:
            run.emit(found, wish.task)
            withdraw_settled(run, "It was found to have happened.")
    return _receipt(run, wish.step)


def _receipt(run: Run, step: str) -> EffectSettled | None:
    for effect in (effect for effect in run.state.attempts_at(step) if effect.is_open):
        settle(run, effect)
    made = (effect.receipt for effect in run.state.attempts_at(step) if effect.outcome != "not_done")
    return next(filter(None, made), None)


def _approval(run: Run, wish: Wish) -> str | None:
    call = run.state.fingerprint(wish.tool, wish.arguments)
    in_other_runs = run.holder.store.view.tree.entries(layout.effects(call)).keys() - {run.id}
    approval = wish.admit(wish.effect == "external" and bool(in_other_runs or run.state.attempts(call)))
    # `happened: false` is what allows the next attempt.
    decisions = [effect.receipt.decision for effect in run.state.attempts_at(wish.step) if effect.receipt]
    return next(filter(None, reversed(decisions)), approval)


def _keep_within_shift(run: Run, wish: Wish) -> None:
    """A job that is killed at its time limit would leave the outcome unknown."""
    shift = run.holder.shift
    if shift and wish.timeout < shift.seconds / 2 and clock.later(wish.timeout) > shift.ends_at:
        message = f"{wish.tool} might not end within --max-time, so the next pass starts it."
        raise Postponed(RunPaused("Waiting", "OutOfTime", message, wake_at=shift.ends_at))


def _intent(run: Run, wish: Wish, approval: str | None) -> EffectIntended:
    """The key stays the same until the call is known to have succeeded."""
    state = run.state
    call = state.fingerprint(wish.tool, wish.arguments)
    successes = sum(effect.outcome == "done" for effect in state.attempts(call))
    earlier = [effect.intent.key for effect in run.state.attempts_at(wish.step)]
    return EffectIntended(
        id=nonce(),
        step=wish.step,
        tool=wish.tool,
        effect=wish.effect,
        arguments=wish.arguments,
        definition=wish.definition,
        key=earlier[0] if earlier else digest([run.id, state.started_at, call, successes])[-32:],
        holder=run.holder.id,
        deadline=clock.later(time_to_start(run) + wish.timeout),
        approval=approval,
        paths=list(wish.paths),
    )


async def _carry_out(run: Run, wish: Wish, intent: EffectIntended) -> None:
    try:
        await run.sync()
        came_late = any(each.outcome in ("done", "failed") for each in run.state.attempts_at(wish.step))
        if run.stopping.is_set() or inbox.has_unread(run) or came_late:
            run.emit(EffectSettled(intent.id, "not_done", "Something came up before it began."), wish.task)
            return
        if clock.later(wish.timeout) > intent.deadline:
            raise NotStarted("Pushing its intent took too long.")
        run.emit(events.EffectStarted(intent.id), wish.task)
        run.emit(await wish.start(intent, datetime.fromisoformat(intent.deadline)), wish.task)
    except Exception as error:
        if isinstance(error, NotStarted) or not run.state.effects[intent.id].has_started:
            run.emit(EffectSettled(intent.id, "not_done", str(error)), wish.task)
        elif wish.effect == "workspace":
            observe(run, run.state.effects[intent.id])
        else:
            run.emit(EffectSettled(intent.id, "unknown", str(error)), wish.task)
        if isinstance(error, NotStarted):
            raise Outage("ToolNotStarted", f"{wish.tool} was not started. {error}") from error
        raise
    if wish.effect != "workspace":
        await run.sync()
