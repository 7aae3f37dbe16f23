"""An effect with no receipt: once its tool cannot be running any more, a person says what became of it."""

import asyncio
from typing import Literal

from runner.core import clock
from runner.models.messages import Json
from runner.run import requests
from runner.run.context import Run
from runner.run.events import EffectSettled, RunPaused
from runner.run.halts import Parked, Postponed, Stopping
from runner.run.state import Effect

CUT_OFF = "Its runner fell silent, and no receipt came. By that runner's clock it had until {}."
MOST_SECONDS_TO_START = 30
SHORT_WAIT_SECONDS = 60


def settle(run: Run, effect: Effect) -> None:
    """Has a person say what became of an effect with no receipt. Raises for as long as that is open."""
    intent = effect.intent
    wake_at = next((time for time in _not_before(run, effect) if clock.later(0) < time), None)
    if wake_at and not effect.receipt and _step(effect) not in run.state.steps:
        ask_at = max(_not_before(run, effect))
        message = f"{intent.tool} may still be running. With no receipt by {ask_at}, a person is asked."
        raise Postponed(RunPaused("Waiting", "EffectInFlight", message, wake_at=wake_at))
    attempts = [
        each for each in run.state.attempts_at(intent.step) if not each.receipt or each.receipt.is_receipt
    ]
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


def observe(run: Run, effect: Effect) -> None:
    """An effect on the workspace is nowhere but in the journal, so nobody need be asked about it."""
    intent = effect.intent
    if effect.proof:
        run.emit(EffectSettled(intent.id, "done", effect.proof))
    elif intent.holder == run.holder.id and not effect.has_started:
        run.emit(EffectSettled(intent.id, "not_done", "The runner stopped before it began."))
    else:
        run.emit(EffectSettled(intent.id, "interrupted"))


def observe_all(run: Run) -> None:
    """Once none of them can still be under way."""
    for effect in run.state.effects.values():
        if effect.intent.effect == "workspace" and not effect.receipt:
            observe(run, effect)


def settle_decided(run: Run) -> None:
    for effect in run.state.open_effects:
        if (request := run.state.steps.get(_step(effect))) and request.is_approved:
            settle(run, effect)


def withdraw_settled(run: Run, why: str) -> None:
    for request in run.state.open_requests:
        if request.type == "effect" and not run.state.effects[request.subject["intent"]].is_open:
            requests.withdraw(run, request, why)


def open_halts(run: Run) -> list[Parked | Postponed]:
    """What keeps a run from ending: the effects that may still be running, or whose outcome is unknown."""
    halts: list[Parked | Postponed] = []
    for effect in run.state.open_effects:
        try:
            settle(run, effect)
        except (Parked, Postponed) as halt:
            halts.append(halt)
    return halts


async def sit_out_doubt(run: Run, step: str) -> None:
    """Where only the doubt about clocks is left, and it is short, that is not worth another pass."""
    for effect in run.state.attempts_at(step):
        due, surely_due = _not_before(run, effect)
        seconds = clock.seconds_between(clock.later(0), surely_due)
        if effect.is_open and not effect.receipt and due <= clock.later(0) and seconds < SHORT_WAIT_SECONDS:
            await asyncio.sleep(seconds + 0.001)


def time_to_start(run: Run) -> float:
    return min(run.holder.lease_seconds / 2, MOST_SECONDS_TO_START)


def _not_before(run: Run, effect: Effect) -> tuple[str, str]:
    """When the tool must be over and its receipt due: by its holder's clock, and by that of who took over."""
    intent = effect.intent
    due = clock.later(run.holder.lease_seconds - time_to_start(run), intent.deadline)
    took = clock.seconds_between(effect.at, intent.deadline)
    return due, clock.later(took, effect.orphaned_at) if effect.orphaned_at else due


def _step(effect: Effect) -> str:
    return f"effect/{effect.intent.id}"
