"""Which events the engine must produce again, and in which step. The others came from outside."""

import re
from collections.abc import Collection

from runner.mission import steps
from runner.run import events, operations
from runner.run.events import Event
from runner.run.state import RunState

# Of a task, also if an outside agent does it.
_AROUND_A_TASK = (events.TaskStarted, events.TaskContinued, events.Planned, events.Merged, events.Reviewed)
_WITHIN_A_TASK = (
    *(events.ModelRequested, events.TaskNudged, events.TaskTold, events.TaskFinished),
    *(events.OutputDropped, events.TurnsDropped, events.SummaryAsked, events.Summarised),
    *(events.ToolStarted, events.EffectIntended, events.ToolFinished, events.TasksChanged, events.Requested),
)
_OF_A_ROUND = (events.RoundStarted, events.SubtaskFailed, events.Checked, events.Verified, events.Delivered)
KINDS = (*_AROUND_A_TASK, *_WITHIN_A_TASK, *_OF_A_ROUND)

# The other failures come of a provider, a budget, a workspace or a remote.
_OWN_FAILURES = (
    *("SubtaskFailed", "RequirementUnmet", "OutputMissing", "ChecksFailed", "ReviewFailed"),
    *("PlanExpired", "Conflict"),
)
_ADVICE = re.compile(r"\d+:lesson(#\d+)?")
_CALL = re.compile(r"(.+)/\d+/(\d+)")


def is_cue(event: Event, state: RunState, outside_agents: Collection[str]) -> bool:
    match data := event.data:
        case events.RunFinished():
            was_stopped = any(
                task.finished and data.message.endswith(f" was stopped. {task.finished.message}")
                for task in state.tasks.values()
            )
            return data.phase == "Succeeded" or data.reason in _OWN_FAILURES or was_stopped
        case events.Requested(type="plan"):
            return True
        case events.EffectIntended() if operations.person_of(data):
            return False
        case _ if isinstance(data, _OF_A_ROUND):
            return True
    if not (task := task_of(event, state)) or _ADVICE.fullmatch(task):
        return False
    return isinstance(data, _AROUND_A_TASK) or (
        isinstance(data, _WITHIN_A_TASK) and state.tasks[task].agent not in outside_agents
    )


def task_of(event: Event, state: RunState) -> str | None:
    call = _call_named(event.data)
    return event.task or (call[1] if call and call[1] in state.tasks else None)


def call_of(data: events.Payload) -> int | None:
    """The position in its reply of the call that it is about."""
    if isinstance(data, events.ToolStarted | events.ToolFinished):
        return data.call
    return int(call[2]) if (call := _call_named(data)) else None


def _call_named(data: events.Payload) -> re.Match[str] | None:
    match data:
        case events.Requested(type="action"):
            return _CALL.fullmatch(data.step.rpartition("/")[0])
        case events.Requested(type="question") | events.EffectIntended() | events.TasksChanged():
            return _CALL.fullmatch(data.step)
    return None


def step_of(event: Event, state: RunState) -> steps.Step | None:
    """None for the end of the run."""
    number, task = len(state.rounds), task_of(event, state) or ""
    match data := event.data:
        case events.RunFinished():
            return None
        case events.RoundStarted():
            return steps.StartRound(number + 1)
        case events.Checked() | events.Verified():
            return steps.Check(number)
        case events.Delivered():
            return steps.Deliver(number)
        case events.SubtaskFailed():
            return steps.Work(number, data.subtask)
        case events.Requested(type="plan"):
            return steps.Plan(number)
    if re.match(r"\d+:", task):
        return steps.Plan(number) if ":plan" in task else steps.Review(number)
    return steps.Work(number, re.sub(r"^\d+/|#\d+$", "", task))
