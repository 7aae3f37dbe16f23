"""Ends a turn that did not end by itself, so that none of its calls is made in the next."""

from runner.core.text import clip
from runner.mission import workers
from runner.mission.job import Job
from runner.mission.kits.kit import Post
from runner.mission.steps import LONE
from runner.run import events, requests
from runner.run.task import Task
from runner.tools.builtin.output import MAX_BYTES
from runner.tools.schematic import Schematic

STOPPED = "Interrupted"
NOT_RUN = "Not run: the turn was stopped first."
CUT_OFF = (
    "The turn was stopped during this command. Its output is lost, and its changes to files were undone."
)
INTERRUPTED = "The turn was stopped during this operation. `status` shows how things stand."
UNKNOWN = "This call was cut off, so it may or may not have taken effect. Tell the person to check."


async def close_turn(job: Job) -> None:
    """What the agent has changed so far stays."""
    run, state = job.run, job.state
    for task in (task for task in state.tasks.values() if not task.finished):
        if task.open_calls:
            await _close_calls(job, task)
        run.emit(events.TaskFinished(STOPPED, "The turn ended early."), task.id)
    for request in state.open_requests:
        requests.withdraw(run, request, "The turn ended.")
    if (work := state.tasks.get(LONE)) and LONE not in state.rounds[work.round - 1].answers:
        run.emit(events.Merged(LONE, work.files, []), LONE)


async def _close_calls(job: Job, task: Task) -> None:
    worker, _ = await workers.equipped(Post(job, job.brief.seats[0], "work"))
    tools, place = {tool.name: tool for tool in worker.tools}, f"{task.id}/{task.position}"
    for index, call in task.open_calls:
        step, tool = f"{place}/{index}", tools.get(call.tool)
        result = events.ToolFinished(index, tool.effect if tool else None, *_result(job, task, index, step))
        result.source = tool.source if tool else result.source
        result.origin = tool.origin if isinstance(tool, Schematic) else {}
        if any(each.startswith(f"{step}/") for each in job.state.steps):
            result.decision = "requireApproval"
        job.run.emit(result, task.id)


def _result(job: Job, task: Task, index: int, step: str) -> tuple[events.ToolOutcome, str]:
    effect = next((each for each in job.state.attempts_at(step) if each.outcome != "not_done"), None)
    if not effect:
        return ("cut_off", CUT_OFF) if index in task.started_calls else ("skipped", NOT_RUN)
    if effect.outcome == "interrupted":
        return "cut_off", INTERRUPTED
    if effect.receipt and effect.outcome != "unknown":
        return "ok" if effect.outcome == "done" else "error", clip(
            effect.receipt.output, MAX_BYTES
        ) or "Done."
    warning = (
        f"It is unknown whether the call of {effect.intent.tool} at {effect.at} took effect. Check that."
    )
    job.run.emit(events.Noticed(f"{warning} It is not repeated without your approval."), task.id)
    return "cut_off", UNKNOWN
