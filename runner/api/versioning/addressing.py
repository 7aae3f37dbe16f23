"""Whose files and history a person's operation is about."""

from runner.api.browsing import find_point
from runner.core.errors import UsageError
from runner.run.segments import Stored
from runner.run.task import Task


def task_of(stored: Stored, name: str | None) -> str | None:
    """None for what the run has merged. Work on any other task would reach no result."""
    state, alone = stored.state, find_point(stored, None).task
    at_work = [
        id for id, task in state.tasks.items() if is_working(task) and (id == alone or not task.finished)
    ]
    if name in at_work or (name is None and len(at_work) < 2):
        return name or next(iter(at_work), None)
    cause = (
        f"{state.id} has no unfinished task {name!r}." if name else f"{state.id} has several tasks at work."
    )
    if not at_work:
        raise UsageError(cause, "Leave out --task, for what the run has merged.")
    raise UsageError(cause, f"Name one with --task: {', '.join(at_work)}")


def is_working(task: Task) -> bool:
    """Unlike those that plan or review, as in `1:plan`."""
    return ":" not in task.id.partition("/")[0]


def subtask_of(task: Task | None) -> str | None:
    return task.id.partition("/")[2].partition("#")[0] or None if task else None
