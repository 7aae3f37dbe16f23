"""How a holder lets go of a run."""

from dataclasses import replace

from runner.core import clock
from runner.mission.advance import pause
from runner.mission.knowledge import lessons
from runner.run import layout, requests, settling
from runner.run.context import Run
from runner.run.events import RunFinished, RunPaused
from runner.run.halts import Postponed
from runner.run.state import RESUMED, SUSPENDED_BY_ORDER, RunState

Ending = RunPaused | RunFinished


def end(run: Run, ending: Ending) -> None:
    """An order outranks a wait. Only cancelling ends a run while the outcome of an effect is open."""
    ordered = ordered_ending(run.state)
    if ordered and (
        isinstance(ending, RunPaused) or (isinstance(ordered, RunFinished) and run.state.open_effects)
    ):
        ending = ordered
    if ending.phase == "Succeeded" and run.state.mail.unheard:
        ending = RESUMED
    if isinstance(ending, RunFinished):
        must_wait = ending.phase != "Cancelled" or ending.reason == "Superseded"
        halts = settling.open_halts(run) if must_wait else []
        for request in run.state.open_requests:
            if not (halts and request.type == "effect"):
                requests.withdraw(run, request, "The run ended.")
        if halts:
            ending = pause(run.state, halts)
        elif unknown := sorted({effect.intent.tool for effect in run.state.open_effects}):
            ending = replace(
                ending, message=f"{ending.message} The outcome of {', '.join(unknown)} is unknown."
            )
    elif ending.phase == "Waiting" and not ending.retry_at and (halts := settling.open_halts(run)):
        ending = pause(run.state, [Postponed(ending), *halts])
    if isinstance(ending, RunFinished):
        kept = run.state.started.keep_seconds
        expires_at = clock.later(kept) if kept else None
        shelf = layout.shelf(run.holder.store.basis.number, expires_at)
        ending = replace(ending, shelf=shelf, expires_at=expires_at)
        lessons.leave(run, ending)
    run.emit(ending)


def ordered_ending(state: RunState) -> RunFinished | RunPaused | None:
    for request in state.requests.values():
        if request.asked.type == "effect" and request.decided and request.decided.decision == "rejected":
            return RunFinished("Cancelled", "EffectUnknown", f"Cancelled by rejecting {request.asked.id}.")
    if not (order := state.order):
        return None
    why = f"by {order.principal}" + (f": {order.reason}" if order.reason else ".")
    if order.verb == "cancel":
        return RunFinished("Cancelled", "CancelledByOrder", f"Cancelled {why}")
    return RunPaused("Suspended", SUSPENDED_BY_ORDER, f"Suspended {why}")
