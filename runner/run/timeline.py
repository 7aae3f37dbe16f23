"""A run's files as they were at any point of its journal."""

from collections.abc import Iterator
from dataclasses import dataclass

from runner.run import events
from runner.run.segments import Stored
from runner.run.state import RunState
from runner.workspace.changes import Changes
from runner.workspace.repo import Repo


@dataclass(frozen=True)
class Point:
    seq: int
    task: str | None  # whose copy; None for what was merged


@dataclass(frozen=True)
class Files:
    base: str
    tip: str | None
    changes: Changes
    git: Repo | None = None


@dataclass(frozen=True)
class Checkpoint:
    at: str  # what commands call it
    seq: int
    time: str
    task: str | None
    agent: str | None
    what: str
    files: list[str]  # those that changed


def checkpoints(stored: Stored) -> Iterator[Checkpoint]:
    tools: dict[str | None, list[str]] = {}  # of each task's latest reply
    has_begun = False
    for event in stored.events:
        task, what, files = None, "", list(getattr(event.data, "files", ()))
        match data := event.data:
            case events.ModelReplied():
                tools[event.task] = [call.tool for call in data.reply.calls]
            case events.RoundStarted() if not has_begun:
                what, has_begun = "start", True
            case events.ToolFinished() if files:
                task, what = event.task, tools[event.task][data.call]
            case events.GitChanged():
                task, what = event.task, f"git {data.operation}"
            case events.Edited():
                task, what = event.task, f"edited by {data.principal}"
            case events.Merged() if files or data.git:
                what = "merged"
            case events.CaughtUp():
                what = "caught up"
            case events.RolledBack():
                what = f"rolled back to {data.seq}"
        if what:
            yield Checkpoint(str(event.seq), event.seq, event.time, task, event.agent, what, files)


def state_at(stored: Stored, point: Point) -> RunState:
    state = RunState(stored.state.id)
    for event in stored.events[: point.seq]:
        state.apply(event)
    return state


def files_at(stored: Stored, point: Point) -> Files:
    state = state_at(stored, point)
    ground, task = state.ground, state.tasks[point.task] if point.task else None
    changes, git = (task.start | task.files, task.git) if task else (state.files, ground.git)
    return Files(ground.base, ground.tip, changes, git)


def tip_after(stored: Stored, point: Point) -> str | None:
    """The tip of the result branch that files from that point stand on.

    What the run delivered since must count as known, or catching up would merge it back in. What others
    pushed since, to either branch, must not, or the next delivery would undo it.
    """
    files = files_at(stored, point)
    tip = files.tip
    for event in stored.events[point.seq :]:
        if isinstance(event.data, events.CaughtUp) and event.data.tip != tip:
            break
        if isinstance(event.data, events.Delivered):
            tip = event.data.commit or tip
    return tip
