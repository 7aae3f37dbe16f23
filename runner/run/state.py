"""A run's state: a pure fold over its journal."""

from dataclasses import dataclass, field
from typing import Literal

from runner.models.messages import Prefix
from runner.run import events
from runner.run.events import Event
from runner.run.ledger import Ledger
from runner.run.task import Task
from runner.spec.kinds import Subtask
from runner.workspace.changes import Changes

Phase = Literal["Pending", "Running", "Waiting", "Suspended", "Succeeded", "Failed", "Cancelled"]


@dataclass
class Round:
    number: int
    plan: list[Subtask] | None = None
    answers: dict[str, str] = field(default_factory=dict)  # of the subtasks that were merged
    failures: dict[str, str] = field(default_factory=dict)  # of those that were not
    protected: list[str] = field(default_factory=list)
    attempted_checks: list[events.Checked] = field(default_factory=list)
    checks: list[events.Checked] | None = None
    review: events.Reviewed | None = None

    @property
    def failed_checks(self) -> list[events.Checked]:
        return [check for check in self.checks or [] if not check.passed]


@dataclass
class Request:
    asked: events.Requested
    asked_at: str
    decided: events.Decided | None = None
    decided_at: str | None = None


class RunState:
    started: events.RunStarted
    started_at: str

    def __init__(self, run: str) -> None:
        self.id = run
        self.status: events.RunClaimed | events.RunPaused | events.RunFinished | None = None
        self.status_at = ""
        self.outages = 0  # in a row
        self.ledger = Ledger()
        self.prefixes: dict[str, Prefix] = {}
        self.wires: dict[str, str] = {}  # by provider
        self.tasks: dict[str, Task] = {}
        self.rounds: list[Round] = []
        self.requests: dict[str, Request] = {}
        self.files: Changes = {}  # merged so far
        self.delivered: events.Delivered | None = None

    @property
    def round(self) -> Round:
        return self.rounds[-1]

    @property
    def finished(self) -> events.RunFinished | None:
        return self.status if isinstance(self.status, events.RunFinished) else None

    @property
    def is_held(self) -> bool:
        return isinstance(self.status, events.RunClaimed)

    @property
    def open_requests(self) -> list[events.Requested]:
        return [request.asked for request in self.requests.values() if request.decided is None]

    def apply(self, event: Event) -> None:
        if event.task:
            self._apply_to_task(event, event.task)
        self.ledger.apply(event)
        match data := event.data:
            case events.RunStarted():
                self.started, self.started_at = data, event.time
            case events.RunClaimed() | events.RunPaused() | events.RunFinished():
                self.status, self.status_at = data, event.time
                self.outages += isinstance(data, events.RunPaused) and data.retry_at is not None
            case events.PrefixStored():
                self.prefixes[data.id] = data.prefix
            case events.Requested():
                self.requests[data.id] = Request(data, event.time)
            case events.Decided():
                self.requests[data.id].decided, self.requests[data.id].decided_at = data, event.time
            case events.RoundStarted():
                self.rounds.append(Round(len(self.rounds) + 1))
            case events.Planned():
                self.round.plan = [Subtask.model_validate(subtask) for subtask in data.subtasks]
            case events.Merged():
                self.files |= data.files
                self.round.answers[data.subtask] = self.tasks[event.task or ""].answer
                self.round.protected += data.protected
            case events.SubtaskFailed():
                self.round.failures[data.subtask] = data.message
            case events.Checked():
                self.round.attempted_checks.append(data)
            case events.Verified(checks=count):
                self.round.checks = self.round.attempted_checks[-count:] if count else []
            case events.Reviewed():
                self.round.review = data
            case events.Delivered():
                self.delivered = data

    def _apply_to_task(self, event: Event, task_id: str) -> None:
        data = event.data
        if isinstance(data, events.TaskStarted):
            self.tasks[task_id] = Task(task_id, event.agent or "", dict(self.files), len(self.rounds))
        task = self.tasks[task_id]
        match data:
            case events.ModelReplied():
                self.wires[self.ledger.in_flight[task_id].provider] = data.reply.wire
                self.outages = 0
            case events.TaskStarted() | events.PrefixChanged():
                task.use(data.prefix, self.prefixes[data.prefix])
            case events.TaskContinued():
                task.start, task.round = dict(self.files), len(self.rounds)
        task.apply(data)
