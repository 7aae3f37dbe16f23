"""Each tool call with its result, and with where the tool came from."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import orjson

from runner.models.messages import Part
from runner.run import events
from runner.run.events import Event
from runner.spec.kinds.git import GIT, LOOKS
from runner.spec.kinds.remote import DELEGATE

_RENAMED_SOURCES = {"tool": "spec"}  # as older journals have them
_OUTCOMES = {"done": "ok", "failed": "error", "unknown": "cut_off", "not_done": "skipped"}


@dataclass(frozen=True)
class Call:
    seq: int
    time: str
    agent: str | None
    task: str | None
    mode: str | None
    tool: str
    source: str
    server: str | None
    transport: str | None
    remote_name: str | None
    decision: str
    effect: str | None
    outcome: str
    arguments: str
    output: str
    duration_ms: int


def with_calls(journal: Iterable[Event]) -> Iterator[tuple[Event, Part | None]]:
    """Each result comes with the call that it answers."""
    latest: dict[str | None, list[Part]] = {}  # by task
    for event in journal:
        asked = None
        if isinstance(event.data, events.ModelReplied):
            latest[event.task] = event.data.reply.calls
        elif isinstance(event.data, events.ToolFinished):
            # One odd journal must not keep a query from all the others.
            asked = next(iter(latest.get(event.task, [])[event.data.call :]), None)
        yield event, asked


def calls(journal: Sequence[Event]) -> list[Call]:
    return sorted([*_of_models(journal), *_delegations(journal)], key=lambda call: call.seq)


def _of_models(journal: Iterable[Event]) -> Iterator[Call]:
    """The calls in a summary, or in a reply to an outside agent, get no result, and so are not among them."""
    modes: dict[str | None, str] = {}
    for event, asked in with_calls(journal):
        match data := event.data:
            case events.Equipped():
                modes[event.task] = data.mode
            case events.ToolFinished():
                yield Call(
                    *(event.seq, event.time, event.agent, event.task, modes.get(event.task)),
                    tool=asked.tool if asked else "",
                    source=_RENAMED_SOURCES.get(data.source, data.source),
                    server=data.origin.get("server"),
                    transport=data.origin.get("transport"),
                    remote_name=data.origin.get("remote_name"),
                    decision=data.decision,
                    effect="read" if _operation(asked, data) in LOOKS else data.effect,
                    outcome=data.outcome,
                    arguments=asked.text if asked else "null",
                    output=data.output,
                    duration_ms=data.duration_ms,
                )


def is_operation(asked: Part | None, result: events.ToolFinished) -> bool:
    """Whether it is of the git tool, and does more than look."""
    return _operation(asked, result) not in (None, *LOOKS)


def _operation(asked: Part | None, result: events.ToolFinished) -> str | None:
    if asked and asked.tool == GIT and result.source == "built_in":
        with suppress(orjson.JSONDecodeError, LookupError, TypeError):
            return str(orjson.loads(asked.text)["operation"])
    return None


def _delegations(journal: Iterable[Event]) -> Iterable[Call]:
    """The messages to remote agents, which the runner sends itself."""
    found: dict[str, Call] = {}
    modes: dict[str | None, str] = {}
    asked: dict[str | None, events.Requested] = {}  # by agent, until it is sent
    for event in journal:
        match data := event.data:
            case events.Equipped():
                modes[event.task] = data.mode
            case events.Requested(type="action") if data.subject.get("tool") == DELEGATE:
                asked[data.agent] = data
            case events.EffectIntended() if data.tool == DELEGATE:
                asked.pop(event.agent, None)
                decision = "requireApproval" if data.approval else "allow"
                found[data.id] = _delegation(event, modes, decision, "cut_off", data.arguments)
            case events.EffectSettled() if data.id in found:
                found[data.id] = replace(
                    found[data.id],
                    outcome=_OUTCOMES[data.outcome],
                    output=data.output,
                    duration_ms=data.duration_ms,
                )
            case events.TaskFinished(failure="NotSent"):
                request = asked.pop(event.agent, None)
                decision, arguments = (
                    ("requireApproval", request.subject["arguments"]) if request else ("deny", None)
                )
                refused = _delegation(event, modes, decision, "rejected", arguments)
                found[str(event.seq)] = replace(refused, output=data.message)
    return found.values()


def _delegation(
    event: Event, modes: dict[str | None, str], decision: str, outcome: str, arguments: object
) -> Call:
    where = (event.seq, event.time, event.agent, event.task, modes.get(event.task))
    return Call(
        *where,
        DELEGATE,
        "built_in",
        None,
        "a2a",
        None,
        decision,
        "external",
        outcome,
        orjson.dumps(arguments).decode(),
        "",
        0,
    )
