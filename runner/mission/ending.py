"""How a holder lets go of a run."""

from dataclasses import replace

from runner.mission.advance import pause
from runner.run import effects, inbox, requests
from runner.run.context import Run
from runner.run.events import RunFinished, RunPaused
from runner.run.halts import Postponed

Ending = RunPaused | RunFinished


def end(run: Run, ending: Ending) -> None:
    """An order outranks a wait. Only cancelling ends a run while the outcome of an effect is open."""
    ordered = inbox.ordered_ending(run.state)
    if ordered and (
        isinstance(ending, RunPaused) or (isinstance(ordered, RunFinished) and run.state.open_effects)
    ):
        ending = ordered
    if isinstance(ending, RunFinished):
        must_wait = ending.phase == "Failed" or ending.reason == "Superseded"
        halts = effects.open_halts(run) if must_wait else []
        for request in run.state.open_requests:
            if not (halts and request.type == "effect"):
                requests.withdraw(run, request, "The run ended.")
        if halts:
            ending = pause(run.state, halts)
        elif unknown := sorted({effect.intent.tool for effect in run.state.open_effects}):
            ending = replace(
                ending, message=f"{ending.message} The outcome of {', '.join(unknown)} is unknown."
            )
    elif ending.phase == "Waiting" and not ending.retry_at and (halts := effects.open_halts(run)):
        ending = pause(run.state, [Postponed(ending), *halts])
    run.emit(ending)
