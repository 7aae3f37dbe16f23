"""Outside effects: the intent is pushed first, and the receipt after. With no receipt, a person is asked."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from runner.core import clock
from runner.core.ids import digest, nonce
from runner.models.messages import Json
from runner.run import events, inbox, layout, requests
from runner.run.budget import Purse
from runner.run.context import Run
from runner.run.events import EffectIntended, EffectSettled, RunPaused
from runner.run.halts import Outage, Parked, Postponed, Stopping
from runner.run.state import Effect

CUT_OFF = "Its runner fell silent, and no receipt came. By that runner's clock it had until {}."
MOST_SECONDS_TO_START = 30
SHORT_WAIT_SECONDS = 60


class NotStarted(Exception):
    """The tool certainly never began."""


@dataclass(frozen=True)
class Wish:
    """A call that an agent wants made."""

    task: str
    step: str
    tool: str
    effect: Literal["idempotent", "external"]
    arguments: Json
    definition: Json
    timeout: float
    # Gives the id of the approval, if one is needed, or raises. It is told whether the call was made before.
    admit: Callable[[bool], str | None]
    start: Callable[[EffectIntended, datetime], Awaitable[EffectSettled]]


async def perform(purse: Purse, wish: Wish) -> EffectSettled:
    """The step's receipt, whether the call is made now or was made before."""
    run = purse.run
    await _sit_out_doubt(run, wish.step)
    while not (receipt := _receipt(run, wish.step)):
        _approval(run, wish)
        _keep_within_shift(run, wish)
        await purse.reserve_time(wish.timeout)
        await run.before_effect()
        if not _receipt(run, wish.step):
            intent = _intent(run, wish, _approval(run, wish))
            run.emit(intent, wish.task)
            task = asyncio.create_task(_carry_out(run, wish, intent))
            run.performing.add(task)
            task.add_done_callback(run.performing.discard)
            await asyncio.shield(task)
    return receipt


def settle(run: Run, effect: Effect) -> None:
    """Has a person say what became of an effect with no receipt. Raises for as long as that is open."""
    intent = effect.intent
    wake_at = next((time for time in _not_before(run, effect) if clock.later(0) < time), None)
    if wake_at and not effect.receipt and _step(effect) not in run.state.steps:
        ask_at = max(_not_before(run, effect))
        message = f"{intent.tool} may still be running. With no receipt by {ask_at}, a person is asked."
        raise Postponed(RunPaused("Waiting", "EffectInFlight", message, wake_at=wake_at))
    attempts = [each for each in _attempts(run, intent.step) if not each.receipt or each.receipt.is_receipt]
    subject: Json = {
        "tool": intent.tool,
        "arguments": intent.arguments,
        "intent": intent.id,
        "key": intent.key,
    }
    subject |= {"calledAt": effect.at, "attempt": attempts.index(effect) + 1}
    # What the tool printed stays with the state, which may be more private than a pull request.
    why = effect.receipt.output.partition("\n")[0] if effect.receipt else CUT_OFF.format(intent.deadline)
    # Who may approve the call may also say what became of it.
    approval = run.state.requests.get(intent.approval or "")
    paths = approval.asked.paths if approval else []
    said = requests.decision(
        run,
        _step(effect),
        "effect",
        subject,
        agent=effect.agent,
        why=why,
        paths=paths,
        definition=intent.definition,
    )
    if said.decision != "approved":
        raise Stopping
    outcome: Literal["done", "not_done"] = "done" if said.happened else "not_done"
    run.emit(EffectSettled(intent.id, outcome, said.output or "", decision=said.id, receipt=said.receipt))


def settle_decided(run: Run) -> None:
    for effect in run.state.open_effects:
        if (request := run.state.steps.get(_step(effect))) and request.is_approved:
            settle(run, effect)


def open_halts(run: Run) -> list[Parked | Postponed]:
    """What keeps a run from ending: the effects that may still be running, or whose outcome is unknown."""
    halts: list[Parked | Postponed] = []
    for effect in run.state.open_effects:
        try:
            settle(run, effect)
        except (Parked, Postponed) as halt:
            halts.append(halt)
    return halts


def _step(effect: Effect) -> str:
    return f"effect/{effect.intent.id}"


def _attempts(run: Run, step: str) -> list[Effect]:
    return [effect for effect in run.state.effects.values() if effect.intent.step == step]


def _receipt(run: Run, step: str) -> EffectSettled | None:
    for effect in (effect for effect in _attempts(run, step) if effect.is_open):
        settle(run, effect)
    made = (effect.receipt for effect in _attempts(run, step) if effect.outcome != "not_done")
    return next(filter(None, made), None)


def _approval(run: Run, wish: Wish) -> str | None:
    call = run.state.fingerprint(wish.tool, wish.arguments)
    in_other_runs = run.holder.store.view.tree.entries(layout.effects(call)).keys() - {run.id}
    approval = wish.admit(wish.effect == "external" and bool(in_other_runs or run.state.attempts(call)))
    # `happened: false` is what allows the next attempt.
    decisions = [effect.receipt.decision for effect in _attempts(run, wish.step) if effect.receipt]
    return next(filter(None, reversed(decisions)), approval)


def _time_to_start(run: Run) -> float:
    return min(run.holder.lease_seconds / 2, MOST_SECONDS_TO_START)


def _not_before(run: Run, effect: Effect) -> tuple[str, str]:
    """When the tool must be over and its receipt due: by its holder's clock, and by that of who took over."""
    intent = effect.intent
    due = clock.later(run.holder.lease_seconds - _time_to_start(run), intent.deadline)
    took = clock.seconds_between(effect.at, intent.deadline)
    return due, clock.later(took, effect.orphaned_at) if effect.orphaned_at else due


async def _sit_out_doubt(run: Run, step: str) -> None:
    """Where only the doubt about clocks is left, and it is short, that is not worth another pass."""
    for effect in _attempts(run, step):
        due, surely_due = _not_before(run, effect)
        seconds = clock.seconds_between(clock.later(0), surely_due)
        if effect.is_open and not effect.receipt and due <= clock.later(0) and seconds < SHORT_WAIT_SECONDS:
            await asyncio.sleep(seconds + 0.001)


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
    earlier = [effect.intent.key for effect in _attempts(run, wish.step)]
    return EffectIntended(
        id=nonce(),
        step=wish.step,
        tool=wish.tool,
        effect=wish.effect,
        arguments=wish.arguments,
        definition=wish.definition,
        key=earlier[0] if earlier else digest([run.id, state.started_at, call, successes])[-32:],
        holder=run.holder.id,
        deadline=clock.later(_time_to_start(run) + wish.timeout),
        approval=approval,
    )


async def _carry_out(run: Run, wish: Wish, intent: EffectIntended) -> None:
    try:
        await run.sync()
        came_late = any(each.outcome in ("done", "failed") for each in _attempts(run, wish.step))
        if run.stopping.is_set() or inbox.has_unread(run) or came_late:
            run.emit(EffectSettled(intent.id, "not_done", "Something came up before it began."), wish.task)
            return
        if clock.later(wish.timeout) > intent.deadline:
            raise NotStarted("Pushing its intent took too long.")
        run.emit(events.EffectStarted(intent.id), wish.task)
        run.emit(await wish.start(intent, datetime.fromisoformat(intent.deadline)), wish.task)
    except Exception as error:
        never_began = isinstance(error, NotStarted) or not run.state.effects[intent.id].has_started
        run.emit(EffectSettled(intent.id, "not_done" if never_began else "unknown", str(error)), wish.task)
        if isinstance(error, NotStarted):
            raise Outage("ToolNotStarted", f"{wish.tool} was not started. {error}") from error
        raise
    await run.sync()
