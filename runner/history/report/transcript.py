"""What each agent was told, said and did."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import orjson

from runner.history.narration import MAIN_ARGUMENTS
from runner.history.report.detail import STEPS, Detail
from runner.models.messages import Part
from runner.run import events
from runner.run.events import Event
from runner.run.ledger import Charge
from runner.run.segments import Stored


@dataclass
class Step:
    kind: str  # told, said, call or trouble
    event: Event
    title: str = ""
    text: str = ""
    gist: str = ""
    output: str = ""
    outcome: str | None = None
    charge: Charge | None = None  # on the first step of a reply
    seqs: tuple[int, ...] = ()  # of the spans that link here
    left_out: int = 0  # the steps of the run just before this one


def of(stored: Stored, detail: Detail) -> dict[str, list[Step]]:
    steps = list(all_steps(stored))
    kept = detail.ends(steps, STEPS)
    if missing := len(steps) - len(kept):
        kept[STEPS // 2].left_out = missing
    texts = sum(bool(step.text) + bool(step.output) for step in kept) or 1
    return by_task(kept, detail, texts)


def by_task(steps: list[Step], detail: Detail, among: int = 1) -> dict[str, list[Step]]:
    tasks: dict[str, list[Step]] = {}
    for step in steps:
        shown = replace(step, text=detail.text(step.text, among), output=detail.text(step.output, among))
        tasks.setdefault(step.event.task or "", []).append(shown)
    return tasks


def all_steps(stored: Stored) -> Iterator[Step]:
    calls: dict[str | None, list[Step]] = {}  # of each task's latest reply
    for event in stored.events:
        match data := event.data:
            case events.TaskStarted():
                yield Step("told", event, "Instructions", stored.state.prefixes[data.prefix].system)
                yield Step("told", event, "Task", data.prompt)
            case (
                events.TaskContinued(prompt=text)
                | events.TaskNudged(text=text)
                | events.TaskTold(text=text)
                | events.SummaryAsked(prompt=text)
            ) if text:
                yield Step("told", event, "Told", text)
            case events.ModelReplied(reply=reply):
                calls[event.task] = [_call(event, part) for part in reply.calls]
                said = [Step("said", event, text=reply.text)] if reply.text or not reply.calls else []
                first, *rest = *said, *calls[event.task]
                first.charge, first.seqs = stored.state.ledger.charges.get(event.seq), (event.seq,)
                yield from (first, *rest)
                if reply.stop not in ("done", "paused"):
                    yield Step("trouble", event, f"The reply was {reply.stop}")
            case events.ToolFinished():
                for step in calls.get(event.task, [])[data.call :][:1]:
                    step.output, step.outcome, step.seqs = data.output, data.outcome, (*step.seqs, event.seq)
            case events.ModelFailed():
                charge = stored.state.ledger.charges.get(event.seq)
                yield Step("trouble", event, "The call failed", data.error, charge=charge, seqs=(event.seq,))
            case events.TaskFinished() if data.failure:
                yield Step("trouble", event, f"Stopped ({data.failure})", data.message)
            case events.OutsideActed() if data.tool:
                yield Step("call", event, data.tool, data.text, data.text, "", "reported", seqs=(event.seq,))
            case events.OutsideActed() if data.text:
                yield Step("told", event, data.kind.capitalize(), data.text)
            case events.OutsideWorked(report=str(text)):
                yield Step("said", event, text=text)


def _call(event: Event, part: Part) -> Step:
    step = Step("call", event, part.tool, part.text, part.text)
    with suppress(orjson.JSONDecodeError):
        if isinstance(arguments := orjson.loads(part.text), dict):
            step.text = spelled(arguments)
            step.gist = next(
                (str(arguments[name]) for name in MAIN_ARGUMENTS if name in arguments), part.text
            )
    return step


def spelled(fields: dict[str, object]) -> str:
    """Unlike JSON, this leaves a file's lines as lines."""
    texts = {
        name: value if isinstance(value, str) else orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
        for name, value in fields.items()
    }
    return "\n".join(name + (":\n" if "\n" in text else ": ") + text.rstrip() for name, text in texts.items())
