"""A run's journal as a tree of spans.

run
├ round
│ ├ task, review
│ │ └ model, tool, effect, charge
│ └ setup, check, delivery
└ setup, wait, pause, charge

Later events do not move a span that has closed: a task or a round that goes on after its end is a new span.
"""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from runner.history.span import CUT_OFF, Kind, Span
from runner.models.messages import Part
from runner.run import events, operations
from runner.run.events import Event
from runner.run.segments import Stored
from runner.run.waits import WAITS

ENDED, LOST = "Ended", "RunnerLost"  # the pauses that have no `run_paused`
_FOR_A_PERSON = {wait.reason for wait in WAITS.values()}
_CALLS = ("model", "tool", "effect")


def of(stored: Stored, now: datetime | None = None, *, is_lost: bool = False) -> Span:
    """What is still open lasts until `now`, or else until the last event. The journal must have an event.

    `is_lost` says that its holder is gone, which the journal will not know until another takes it.
    """
    tree = _Tree(stored)
    for event, time in zip(stored.events, times(stored.events), strict=True):
        tree.apply(event, time)
    if is_lost:
        tree.apply(replace(event, task=None, agent=None, data=events.RunRecovered()), time)
    for span in tree.run.walk():
        if span.is_open and not span.outcome:
            span.end, span.last_seq = max(tree.time, now or tree.time), len(stored.events)
        span.children.sort(key=lambda child: child.start)
    return tree.run


def times(journal: Iterable[Event]) -> Iterator[datetime]:
    """They never go back: all that a machine with a slow clock wrote is moved, which keeps its durations."""
    last, behind, is_held = None, timedelta(), False
    for event in journal:
        time = datetime.fromisoformat(event.time)
        if not is_held or isinstance(event.data, events.RunRecovered):
            behind = timedelta()
        behind = max(behind, (last or time) - time)
        yield (last := time + behind)
        if isinstance(event.data, events.RunClaimed | events.RunPaused | events.RunFinished):
            is_held = isinstance(event.data, events.RunClaimed)


class _Tree:
    def __init__(self, stored: Stored) -> None:
        self._charges, self._event = stored.state.ledger.charges, stored.events[0]
        self.time = self._before = datetime.fromisoformat(self._event.time)
        self.run = Span("run", stored.state.id, 1, self.time, self.time)
        self._open: dict[tuple[Kind, Hashable], Span] = {}
        self._effects: dict[str, Span] = {}
        self._asked: dict[str | None, list[Part]] = {}  # the calls of each task's latest reply
        self._rounds, self._verdict = 0, "ended"

    def apply(self, event: Event, time: datetime) -> None:
        self._event, self._before, self.time = event, self.time, time
        self._follow_run(event.data)
        self._follow_round(event.data)
        self._follow_task(event.data, event.task)

    def _follow_run(self, data: events.Payload) -> None:
        match data:
            case events.RunStarted():
                self.run.agent, self.run.detail = data.agent, data.goal
            case events.Reopened() | events.Ordered(verb="retry") if not self.run.is_open:
                self._begin("pause", None, ENDED, self.run).start = self.run.end
                self.run.is_open, self.run.outcome = True, None
            case events.RunFinished() if self.run.is_open:
                self._end("pause", None, "ended")
                self._end("round", None, "failed" if data.phase == "Failed" else self._verdict)
                self._stop(self._open)
                self.run.end, self.run.last_seq = self.time, self._event.seq
                self.run.outcome, self.run.is_open = data.phase, False
            case _ if not self.run.is_open:
                pass
            case events.RunClaimed():
                self._end("pause", None, "ended")
            case events.RunPaused():
                self._cut_off(self.time)
                self._end("pause", None, "ended")
                if data.reason not in _FOR_A_PERSON:
                    self._begin("pause", None, data.reason, self.run, data.message)
            case events.RunRecovered():
                self._cut_off(self._before)
                self._end("pause", None, "ended")
                self._begin("pause", None, LOST, self.run).start = self._before
            case events.AllowanceLost():
                self._stop(key for key in self._open if key[0] == "model")
                if self._event.seq in self._charges:
                    self._past("charge", "lost allowance", self.run, "ended")
            case events.Requested():
                about = data.subject.get("tool") or data.subject.get("question") or ""
                if "preview" in data.subject:
                    about = f"{about} {data.subject['arguments']['operation']}"
                self._begin("wait", data.id, data.type, self.run, str(about)).agent = data.agent
            case events.Decided():
                self._end("wait", data.id, data.decision)

    def _follow_round(self, data: events.Payload) -> None:
        match data:
            case events.RoundStarted():
                self._end("round", None, self._verdict)
                self._stop(key for key, span in self._open.items() if not span.is_idle)
                self._rounds, self._verdict = self._rounds + 1, "ended"
                self._round()
            case events.CommandRan():
                outcome = "passed" if data.passed else "failed"
                if isinstance(data, events.Checked):
                    self._past("check", data.command, self._round(), outcome, data.duration_ms)
                    self._verdict = self._verdict if data.passed else "failed"
                else:
                    parent = self._open.get(("round", None), self.run)
                    self._past("setup", data.command, parent, outcome, data.duration_ms)
            case events.SubtaskFailed():
                self._verdict = "failed"
            case events.Reviewed():
                self._end("review", self._event.task, data.verdict, " ".join(data.findings))
                self._verdict = data.verdict
            case events.Delivered():
                took = (self.time - self._before) / timedelta(milliseconds=1)
                span = self._past("delivery", data.branch or "no branch", self._round(), "delivered", took)
                span.detail, self._verdict = data.pull_request or "", "delivered"

    def _follow_task(self, data: events.Payload, task: str | None) -> None:
        match data:
            case events.TaskStarted() | events.TaskContinued():
                self._task()
            case events.TaskFinished() if data.failure or _kind_of(task) == "task":
                self._end(_kind_of(task), task, data.failure or "ok", data.message)
                self._stop(key for key, span in self._open.items() if span.task == task and key[0] in _CALLS)
            case events.ModelRequested():
                self._end("model", task, CUT_OFF)
                self._begin("model", task, f"{data.provider}/{data.model}", self._task())
            case events.ModelReplied():
                self._asked[task], stop = data.reply.calls, data.reply.stop
                self._end("model", task, "ok" if stop in ("done", "paused") else stop, data.reply.text)
            case events.ModelFailed():
                self._end("model", task, "error", data.error)
            case events.ToolStarted():
                self._tool(data.call)
            case events.ToolFinished():
                if not (span := self._tool(data.call)).outcome:
                    span.start = self._ago(data.duration_ms, self._task())
                self._end("tool", (task, data.call), data.outcome)
            case events.EffectIntended():
                name, by = operations.name_of(data), operations.person_of(data)
                # A person's operation reopens no task. After the run's end it lies outside the tree.
                parent = (
                    (self.run if self.run.is_open else replace(self.run, children=[])) if by else self._task()
                )
                self._effects[data.id] = span = self._begin("effect", data.id, name, parent)
                span.agent = by or span.agent
            case events.EffectSettled():
                self._end("effect", data.id, data.outcome, operations.gist(data))
                # A person, or a holder that comes back, may know better.
                if data.outcome != "unknown":
                    self._effects[data.id].outcome = data.outcome
            case events.OutsideActed(kind="call"):
                self._past("tool", data.tool or "", self._task(), "reported").detail = data.text
            case events.OutsideActed() if self._event.seq in self._charges:
                self._past("charge", "remote agent", self._task(), "ended")

    def _round(self) -> Span:
        if span := self._open.get(("round", None)):
            return span
        if not self._rounds:
            return self.run
        span = self._begin("round", None, f"round {self._rounds}", self.run)
        span.agent = span.task = None
        span.start = self._before if isinstance(self._event.data, events.Checked) else span.start
        return span

    def _task(self) -> Span:
        task = self._event.task or ""
        name = task.lstrip("0123456789").removeprefix("/").removeprefix(":") or task
        return self._open.get((_kind_of(task), task)) or self._begin(
            _kind_of(task), task, name, self._round()
        )

    def _tool(self, index: int) -> Span:
        key = (self._event.task, index)
        call = next(iter(self._asked.get(key[0], [])[index:]), Part("call"))
        return self._open.get(("tool", key)) or self._begin("tool", key, call.tool, self._task(), call.text)

    def _begin(self, kind: Kind, key: Hashable, name: str, parent: Span, detail: str = "") -> Span:
        event = self._event
        span = Span(kind, name, event.seq, self.time, self.time, event.agent, event.task, detail=detail)
        span.first_seq = span.last_seq = event.seq
        parent.children.append(span)
        self._open[kind, key] = span
        return span

    def _end(self, kind: Kind, key: Hashable, outcome: str, detail: str = "") -> None:
        if span := self._open.pop((kind, key), None):
            span.end, span.last_seq = span.end if span.outcome else self.time, self._event.seq
            span.outcome, span.is_open, span.detail = outcome, False, detail or span.detail
            if isinstance(self._event.data, events.ModelReplied | events.ModelFailed | events.ToolFinished):
                span.seq, span.charge = self._event.seq, self._charges.get(self._event.seq)

    def _past(self, kind: Kind, name: str, parent: Span, outcome: str, milliseconds: float = 0) -> Span:
        """One that the journal tells of only when it is over."""
        span = self._begin(kind, None, name, parent)
        span.start, span.charge = self._ago(milliseconds, parent), self._charges.get(span.seq)
        self._end(kind, None, outcome)
        return span

    def _ago(self, milliseconds: float, parent: Span) -> datetime:
        return max(parent.start, self.time - timedelta(milliseconds=milliseconds))

    def _cut_off(self, time: datetime) -> None:
        """Calls stop with their runner, though their results may be journalled days later."""
        for span in self._open.values():
            if span.kind in _CALLS and not span.outcome:
                span.end, span.outcome = time, CUT_OFF

    def _stop(self, keys: Iterable[tuple[Kind, Hashable]]) -> None:
        for key in list(keys):
            self._end(*key, CUT_OFF if key[0] in _CALLS else "stopped")


def _kind_of(task: str | None) -> Kind:
    return "review" if (task or "").partition("#")[0].endswith(":review") else "task"
