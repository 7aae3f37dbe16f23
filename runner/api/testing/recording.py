"""What models were told in a run and what they replied, in a form that reads well in a pull request."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from runner.core.errors import InvalidSpecs
from runner.core.text import one_line
from runner.history.trace import with_calls
from runner.models.messages import Json, Part, Prefix, Reply, Stop, ToolSchema, Usage
from runner.run import events
from runner.run.events import Event, ToolOutcome
from runner.tools import forge

MAX_BYTES = 20 * 2**20

_NOT_RUN = {*forge.READS, *forge.WRITES, "web_search", "web_fetch"}
_AFTERTHOUGHT = re.compile(r"\d+:lesson(#\d+)?")  # which no rehearsal asks for
# Each prompt after a run's first quotes what commands printed or made, which is seldom the same twice.
_BLOCK = re.compile(r"^(`{3,})\w*\n.*?^\1$", re.DOTALL | re.MULTILINE)
_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d UTC")


class _Stored(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Call(_Stored):
    tool: str
    arguments: str
    outcome: ToolOutcome | None = None
    output: str | None = None  # of a tool that a Test does not run


class Step(_Stored):
    say: str = ""
    calls: list[Call] = []
    stop: Stop = "done"
    usage: Usage | None = None

    @property
    def reply(self) -> Reply:
        calls = [Part("call", call.arguments, call.tool) for call in self.calls]
        return Reply("scripted", [Part("text", self.say)] * bool(self.say) + calls, self.stop, self.usage)


class Conversation(_Stored):
    agent: str
    model: str
    system: list[str]  # by line, as is the prompt
    tools: list[ToolSchema]
    prompt: list[str]
    steps: list[Step] = []

    @classmethod
    def begun(cls, agent: str, prefix: Prefix, prompt: str) -> "Conversation":
        return cls(
            agent=agent,
            model=prefix.model.rpartition("@")[0],
            system=prefix.system.splitlines(),
            tools=prefix.tools,
            prompt=_TIME.sub("(the time)", prompt).splitlines(),
        )


class Decision(_Stored):
    decision: Literal["approved", "rejected", "expired", "withdrawn"]
    answer: str | None = None
    reason: str | None = None
    plan: list[Json] | None = None


class Recording(_Stored):
    format: Literal[1]
    run: str | None = None  # that the Test named when this was made
    base: Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")] | None = None  # of its files
    # Of a run that made commits, whose ids follow from it and stand in the replies.
    started_at: AwareDatetime | None = None
    key: str = ""
    inputs: Json = {}
    event: Json | None = None
    upstream: dict[str, Json] | None = None
    signals: Json = {}
    decisions: dict[str, Decision] = {}  # by step
    tasks: dict[str, Conversation] = {}

    def dumped(self) -> bytes:
        return self.model_dump_json(indent=1, exclude_defaults=True).encode() + b"\n"


def parsed(file: str, data: bytes) -> Recording:
    advice = "Delete it, and make it again with `runner test --record`."
    if len(data) > MAX_BYTES:
        raise InvalidSpecs(f"{file} is over {MAX_BYTES >> 20} MB.", "Record a shorter run.")
    try:
        return Recording.model_validate(json.loads(data))
    except ValidationError as error:
        fault = error.errors()[0]
        at = one_line(".".join(map(str, fault["loc"])) or "the top")
        raise InvalidSpecs(f"{file} is no recording: at {at}, {fault['msg'].lower()}.", advice) from None
    except (ValueError, RecursionError) as error:
        raise InvalidSpecs(f"{file} is not JSON: {error}.", advice) from None


def recording_of(journal: Sequence[Event]) -> Recording:
    """Up to the run's first end."""
    made, prefixes, steps = Recording(format=1), {}, {}
    for event, call in with_calls(takewhile(lambda each: each.type != "run_finished", journal)):
        task = made.tasks.get(event.task or "")
        match data := event.data:
            case events.RunStarted():
                made.key, made.inputs, made.event = data.key, data.inputs, data.event
                made.base = None if data.source else data.revision
            case events.WorkspacePinned() if made.base:
                made.base = data.commit
            case events.GitChanged():
                made.started_at = datetime.fromisoformat(journal[0].time)
            case events.UpstreamRead():
                made.upstream = data.results
            case events.Signalled():
                made.signals[data.key] = data.value
            case events.PrefixStored():
                prefixes[data.id] = data.prefix
            case events.TaskStarted() if event.task and not _AFTERTHOUGHT.fullmatch(event.task):
                prompt = _BLOCK.sub("(quoted)", data.prompt) if made.tasks else data.prompt
                made.tasks[event.task] = Conversation.begun(event.agent or "", prefixes[data.prefix], prompt)
            case events.ModelReplied(reply=reply) if task:
                calls = [Call(tool=each.tool, arguments=each.text) for each in reply.calls]
                task.steps.append(Step(say=reply.text, calls=calls, stop=reply.stop, usage=reply.usage))
            case events.ToolFinished() if task and call:
                kept = task.steps[-1].calls[data.call]
                is_given = data.source != "built_in" or call.tool in _NOT_RUN
                kept.outcome, kept.output = data.outcome, data.output if is_given else None
            case events.Requested() if data.type not in ("file", "effect"):
                steps[data.id] = data.step
            case events.Decided() if data.id in steps and data.decision != "withdrawn":
                made.decisions[steps[data.id]] = Decision(
                    decision=data.decision, answer=data.answer, reason=data.reason, plan=data.plan
                )
    return made
