"""A run's state: a pure fold over its journal."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from runner.core.ids import digest
from runner.models.messages import Json, Prefix
from runner.run import events
from runner.run.events import Event
from runner.run.experience import Experience
from runner.run.ground import Ground
from runner.run.ledger import Ledger
from runner.run.mail import Mail
from runner.run.task import Task
from runner.run.unmade import Unmade
from runner.spec.kinds import Subtask
from runner.spec.kinds.git import GIT
from runner.workspace.changes import Changes

Phase = Literal["Pending", "Running", "Waiting", "Suspended", "Succeeded", "Failed", "Cancelled"]
RESUMED = events.RunPaused("Pending", "Resumed", "The next pass goes on from here.")
QUEUED = events.RunPaused("Pending", "Queued", "The next pass starts it.")
SUSPENDED_BY_ORDER, NEEDS_SIGNAL = "SuspendedByOrder", "NeedsSignal"  # reasons for a pause
RUN_MARK = "\nRun-Started: "

_ONLY_LOOKS_BACK = re.compile(r"\d+:(review|lesson)(#\d+)?")
_FREQUENT = (events.ModelRequested, events.ModelReplied, events.ToolStarted)


@dataclass
class Round:
    number: int
    plan: list[Subtask] | None = None
    answers: dict[str, str] = field(default_factory=dict)  # of the subtasks that were merged
    failures: dict[str, str] = field(default_factory=dict)  # of those that were not
    protected: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    changed: set[str] = field(default_factory=set)  # paths
    attempted_checks: list[events.Checked] = field(default_factory=list)
    checks: list[events.Checked] | None = None
    review: events.Reviewed | None = None
    catch_ups: int = 0
    delivered: events.Delivered | None = None

    @property
    def has_setback(self) -> bool:
        return bool(self.failures or self.failed_checks or (self.review and self.review.verdict == "revise"))

    @property
    def failed_checks(self) -> list[events.Checked]:
        return [check for check in self.checks or [] if not check.passed]


@dataclass
class Request:
    asked: events.Requested
    asked_at: str
    decided: events.Decided | None = None
    decided_at: str | None = None

    @property
    def is_approved(self) -> bool:
        return self.decided is not None and self.decided.decision == "approved"


@dataclass
class Effect:
    intent: events.EffectIntended
    call: str  # its fingerprint
    at: str
    agent: str | None
    has_started: bool = False
    orphaned_at: str | None = None  # when another took the run, by that one's clock
    proof: str | None = None  # what its receipt says, where the journal itself shows that it was done
    receipt: events.EffectSettled | None = None

    @property
    def outcome(self) -> str:
        return self.receipt.outcome if self.receipt else "unknown"

    @property
    def is_open(self) -> bool:
        """It may have happened, and may not be repeated."""
        return self.intent.effect == "external" and self.outcome == "unknown"


class RunState:
    started: events.RunStarted
    started_at: str

    def __init__(self, run: str) -> None:
        self.id = run
        self.status: events.RunClaimed | events.RunPaused | events.RunFinished | None = None
        self.status_at = ""
        self.first_claim = 0  # the seq of that event
        self.outages = 0  # in a row
        self.ledger = Ledger()
        self.prefixes: dict[str, Prefix] = {}
        self.wires: dict[str, str] = {}  # by provider
        self.tasks: dict[str, Task] = {}
        self.rounds: list[Round] = []
        self.requests: dict[str, Request] = {}
        self.steps: dict[str, Request] = {}  # the request that binds each step
        self.effects: dict[str, Effect] = {}
        self.tool_calls: dict[tuple[str, str], str] = {}  # the last outcome of each call of a Tool, in order
        self.unmade = Unmade()
        self.notes: set[str] = set()  # the ids of those that were taken in
        self.order: events.Ordered | None = None  # the one in force
        self.retried_round = 0  # the rounds that came before the latest retry or message
        self.files: Changes = {}  # merged so far
        self.delivered: events.Delivered | None = None  # the latest
        self.delivered_at = ""
        self.ground = Ground()
        self.mail = Mail()
        self.experience = Experience()
        self.successes: Counter[str] = Counter()  # of calls that are not built in, by tool
        self.upstream: dict[str, Json] | None = None
        self.output: Json | None = None
        self.choices: dict[str, str] = {}  # models, by role
        self.board: dict[str, Json | None] = {}  # the `task` tool's list
        self.board_changes: dict[str, events.TasksChanged] = {}  # the latest of each agent's task
        self.acts: dict[str, list[events.OutsideActed]] = {}  # of outside agents, by task
        self.seals: dict[str, str] = {}  # of the events that were purged, by seq

    @property
    def round(self) -> Round:
        return self.rounds[-1]

    @property
    def finished(self) -> events.RunFinished | None:
        return self.status if isinstance(self.status, events.RunFinished) else None

    @property
    def trailer(self) -> str:
        """Ends the message of a commit that the runner makes for it."""
        return f"Run: {self.id}{RUN_MARK}{self.started_at}\n"

    @property
    def is_held(self) -> bool:
        return isinstance(self.status, events.RunClaimed)

    @property
    def open_requests(self) -> list[events.Requested]:
        return [request.asked for request in self.requests.values() if request.decided is None]

    @property
    def open_effects(self) -> list[Effect]:
        return [effect for effect in self.effects.values() if effect.is_open]

    def fingerprint(self, tool: str, arguments: Json) -> str:
        """Equal for equal calls under one mission and key, in whichever run."""
        return digest([self.started.mission, tool, arguments, *filter(None, [self.started.key])])[-24:]

    def attempts_at(self, step: str) -> list[Effect]:
        return [effect for effect in self.effects.values() if effect.intent.step == step]

    def attempts(self, fingerprint: str) -> list[Effect]:
        """Those that happened, or may have."""
        return [
            each for each in self.effects.values() if each.call == fingerprint and each.outcome != "not_done"
        ]

    def apply(self, event: Event) -> None:
        if event.task:
            self._apply_to_task(event, event.task)
        elif isinstance(event.data, events.Purged):
            return self._note_purge(event.data)
        self.ledger.apply(event)
        if not isinstance(event.data, _FREQUENT):
            self._apply_to_run(event)
        return None

    def _note_purge(self, purged: events.Purged) -> None:
        """It is no work of the run's, so its time is not booked."""
        self.seals |= purged.seals
        for task in self.tasks.values():
            task.apply(purged)

    def _apply_to_run(self, event: Event) -> None:
        self.ground.apply(event.data)
        self.mail.apply(event.data)
        if isinstance(event.data, events.Note) and event.data.note:
            self.notes.add(event.data.note)
        match data := event.data:
            case events.RunStarted():
                self.started, self.started_at = data, event.time
            case events.RunClaimed() | events.RunPaused() | events.RunFinished():
                self.status, self.status_at = data, event.time
                self.first_claim = self.first_claim or (event.seq if self.is_held else 0)
                # One that the run outran counts no longer, unlike one that comes with a later message.
                self.order = None if isinstance(data, events.RunFinished) else self.order
                self.outages += isinstance(data, events.RunPaused) and data.retry_at is not None
            case events.PrefixStored():
                self.prefixes[data.id] = data.prefix
            case events.Requested():
                self.requests[data.id] = self.steps[data.step] = Request(data, event.time)
            case events.Decided():
                request = self.requests[data.id]
                request.decided, request.decided_at = data, event.time
                if data.decision == "withdrawn":
                    del self.steps[request.asked.step]
            case events.Lapsed():
                del self.steps[self.requests[data.id].asked.step]
            case events.RunRecovered(is_elsewhere=True):
                for effect in self.open_effects:
                    effect.orphaned_at = effect.orphaned_at or event.time
            case events.EffectIntended():
                self.effects[data.id] = Effect(
                    data, self.fingerprint(data.tool, data.arguments), event.time, event.agent
                )
            case events.EffectStarted():
                self.effects[data.id].has_started = True
            case events.EffectSettled():
                if data.outcome != "unknown" or not self.effects[data.id].receipt:
                    self.effects[data.id].receipt = data
            case events.GitChanged():
                self.effects[data.effect].proof = data.receipt
                if not event.task:
                    self.ground.git = data.git.repo
                    self.files |= data.files
                    self._void_checks()
            case events.Edited() if not event.task:
                self.files |= data.files
                self._void_checks()
            case events.Reopened():
                self._revive(event.time)
            case events.UpstreamRead():
                self.upstream = data.results
            case events.ModelChosen():
                self.choices[data.role] = data.model
            case events.TasksChanged():
                self.board |= data.tasks
                self.board_changes[event.task or ""] = data
            case events.OutsideActed():
                self.acts.setdefault(event.task or "", []).append(data)
            case events.OutputSet():
                self.output = data.value
            case events.CaughtUp() | events.RolledBack():
                self._replace_files(data)
            case events.Ordered():
                self._obey(data, event.time)
            case events.RoundStarted():
                if self.mail.unheard:
                    self.retried_round = len(self.rounds)
                self.rounds.append(Round(len(self.rounds) + 1))
            case events.Planned():
                self.round.plan = [Subtask.model_validate(subtask) for subtask in data.subtasks]
            case events.Remembered() | events.Recalled():
                self.experience.apply(event)
            case events.Scaffolded():
                self.files |= data.files
                self.experience.scaffold = data
            case events.Merged():
                self._merge(data, self.tasks[event.task or ""])
            case events.SubtaskFailed():
                self.round.failures[data.subtask] = data.message
            case events.Checked():
                self.round.attempted_checks.append(data)
            case events.Verified(checks=count):
                self.round.checks = self.round.attempted_checks[-count:] if count else []
            case events.Reviewed():
                self.round.review = data
            case events.Delivered():
                self.delivered = self.round.delivered = data
                self.delivered_at = event.time

    def _merge(self, data: events.Merged, task: Task) -> None:
        self.round.changed |= {path for path, _ in data.files.items() - self.files.items()}
        if data.target:
            self.files, task.start, task.files = {}, dict(data.files), {}
        self.files |= data.files
        if data.git:
            task.git_start = task.git
        self.round.answers[data.subtask] = task.answer
        self.round.protected += data.protected
        self.round.remarks += filter(None, [data.remark])

    def _obey(self, order: events.Ordered, time: str) -> None:
        if order.verb == "retry":
            self.order = None
            self._revive(time)
        elif not (self.order and self.order.verb == "cancel"):
            self.order = None if order.verb == "resume" else order

    def _revive(self, time: str) -> None:
        self.status, self.status_at = RESUMED, time
        self.retried_round = len(self.rounds)
        self.mail.awaited.clear()
        # What was refused may be asked again.
        self.steps = {step: request for step, request in self.steps.items() if request.is_approved}
        for task in self.tasks.values():
            task.may_go_on = bool(task.finished and task.finished.failure)
            task.reminders = 0

    def _replace_files(self, data: events.CaughtUp | events.RolledBack) -> None:
        self.files = dict(data.files)
        if isinstance(data, events.RolledBack):
            for task in self.tasks.values():
                task.start, task.files, task.conflicts = dict(data.files), {}, {}
                task.git = task.git_start = data.git
        else:
            self._void_checks()

    def _void_checks(self) -> None:
        if self.rounds and not (self.round.delivered or self.round.has_setback):
            self.round.checks = None
            self.round.catch_ups += 1

    def _apply_to_task(self, event: Event, task_id: str) -> None:
        data = event.data
        if isinstance(data, events.TaskStarted):
            self.tasks[task_id] = Task(task_id, event.agent or "", dict(self.files), len(self.rounds))
            self.tasks[task_id].git = self.tasks[task_id].git_start = self.ground.git
        task = self.tasks[task_id]
        match data:
            case events.ModelReplied():
                self.wires[self.ledger.in_flight[task_id].provider] = data.reply.wire
                self.outages = 0
            case events.TaskStarted() | events.PrefixChanged():
                task.use(data.prefix, self.prefixes[data.prefix])
            case events.ToolFinished() if data.source != "built_in" or data.effect in events.OUTSIDE:
                call = dict(task.open_calls)[data.call]
                self.successes[call.tool] += data.outcome == "ok"
                if data.source != "built_in" and data.effect != "read":
                    self.tool_calls.pop((call.tool, call.text), None)
                    self.tool_calls[call.tool, call.text] = data.outcome
            case events.ToolFinished(effect="workspace", outcome="ok" | "error"):
                self.experience.note_call(dict(task.open_calls)[data.call], data)
            case events.TaskContinued(is_unfinished=False):
                task.start, task.round = dict(self.files), len(self.rounds)
                if task.git == task.git_start:
                    task.git = task.git_start = self.ground.git
        if isinstance(data, events.ToolFinished) and data.effect == "workspace":
            call = dict(task.open_calls)[data.call]
            if call.tool == GIT:
                self.unmade.note(call.text, data)
        if isinstance(data, events.TaskStarted | events.TaskTold):
            task.heard = len(self.mail.messages)
            # A reviewer can only judge what was asked for.
            self.mail.heard = self.mail.heard if _ONLY_LOOKS_BACK.fullmatch(task_id) else task.heard
        task.apply(data)
