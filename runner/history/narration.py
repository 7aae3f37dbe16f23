"""Events in words."""

from contextlib import suppress

import orjson

from runner.core.clock import format_duration
from runner.core.text import dollars, indented, one_line, plural
from runner.models.messages import Part
from runner.run import events, operations
from runner.run.events import Event

MAIN_ARGUMENTS = ("command", "pattern", "path", "question", "verdict", "query", "url", "operation")
_ECHOES = ("prompt", "result")  # what an outside agent was told, or got from a tool


def speaker(event: Event) -> str:
    subtask = (event.task or "").partition("/")[2]
    return f"{event.agent}({one_line(subtask, 30)})" if subtask else event.agent or ""


def describe(event: Event, *, why: bool = False) -> str | None:
    """One line, or None for what only keeps the books. `why` adds what only a log has room for."""
    match data := event.data:
        case events.ModelReplied(reply=reply) if reply.parts or reply.stop != "done":
            said = "; ".join(map(call, reply.calls)) or f"says: {reply.text}"
            return one_line(said if reply.stop == "done" else f"({reply.stop}) {said}", 160)
        case events.ToolFinished() if data.outcome not in ("ok", "submitted"):
            return f"{data.outcome.replace('_', ' ')}: {one_line(data.output)}{_trace(data) * why}"
        case events.ToolFinished() if data.source != "built_in" or data.effect in events.OUTSIDE:
            return f"gets: {one_line(data.output)}{_trace(data) * why}"
        case events.Equipped() if why:
            return "has " + "; ".join(f"{name} {value}" for name, value in equipment(data).items())
        case events.EffectIntended() if operations.is_operation(data):
            person = operations.person_of(data)  # an agent's call has been told already
            return person and one_line(f"{person} runs {data.tool} {_json(data.arguments)}", 300)
        case events.GitChanged(receipt=None):
            return f"the recipe's verdict: {data.operation.removeprefix('bisect_')}"
        case events.EffectSettled() if result := operations.given(data):
            return one_line(f"git {result.get('operation')}: {data.outcome}. {operations.gist(data)}", 300)
        case events.EffectIntended():
            return one_line(f"calls {data.tool} {_json(data.arguments)}", 300)
        case events.EffectSettled():
            how = ", as a person found" if data.decision else ", by a late receipt" if data.note else ""
            return f"the effect is {data.outcome.replace('_', ' ')}{how}"
        case events.Lapsed():
            return f"{data.id} no longer stands. {one_line(data.reason, 200)}"
        case events.Ordered():
            return one_line(f"{data.principal} says: {data.verb}. {data.reason or ''}", 300)
        case events.CostResolved():
            return one_line(
                f"{data.principal} corrected an estimate to {dollars(data.usd)}: {data.reason}", 300
            )
        case events.Messaged():
            return one_line(f"a message from {data.principal}: {data.text}", 200)
        case events.Signalled():
            return one_line(f"the signal {data.key} from {data.principal}: {_json(data.value)}", 200)
        case events.Reopened():
            return "is reopened"
        case events.WorkspacePinned():
            return f"works on {data.branch or 'the files'} at {data.commit[:7]}"
        case events.CaughtUp():
            conflicts = f", with conflicts in {one_line(', '.join(data.conflicts))}" if data.conflicts else ""
            return f"merged what others pushed{conflicts}"
        case events.Edited():
            return one_line(f"{data.principal} changed {', '.join(data.files)}", 200)
        case events.RolledBack():
            return f"{one_line(data.principal)} put the files back to checkpoint {data.seq}"
        case events.RunStarted():
            return f"starts at {data.revision[:7]}: {one_line(data.goal)}"
        case events.RunPaused() | events.RunFinished():
            return f"{data.phase} ({data.reason})" + (
                f": {one_line(data.message, 300)}" if why and data.message else ""
            )
        case events.AllowanceLost(spend=spend):
            return f"lost its runner; booked {spend.tokens:,} tokens ({dollars(spend.usd)}) as estimated"
        case events.ModelFailed():
            return f"the model call failed: {one_line(data.error, 200)}"
        case events.TaskNudged(text=text) | events.TaskContinued(prompt=text) if text:
            return f"is told: {one_line(text)}"
        case events.TaskFinished() if data.failure:
            return f"was stopped ({data.failure}): {one_line(data.message, 200)}"
        case events.ModelChosen():
            return one_line(f"chose {data.model} for the role {data.role}: {data.why}", 200)
        case events.Noticed():
            return one_line(data.text, 400)
        case events.OutputDropped():
            return "drops old tool output, to fit its window"
        case events.TurnsDropped():
            return "drops its oldest turns, to fit its window"
        case events.SummaryAsked():
            return "is asked for a summary, to fit its window"
        case events.OutsideActed() if (data.text or data.tool) and (why or data.kind not in _ECHOES):
            return one_line(f"{data.tool or f'{data.kind}:'} {data.text}", 160)
        case events.Scaffolded():
            return f"starts from the result of {data.run}: {plural(len(data.files), 'file')}"
        case events.Planned():
            return f"plan: {one_line(', '.join(subtask['id'] for subtask in data.subtasks))}"
        case events.Merged() if data.files or data.protected:
            left_out = f"; left out protected {one_line(', '.join(data.protected))}" if data.protected else ""
            return f"merged {plural(len(data.files), 'file')}{left_out}"
        case events.SubtaskFailed():
            return f"subtask {one_line(data.subtask)} failed"
        case events.SetupRan() | events.Checked():
            what = "check" if isinstance(data, events.Checked) else "setup"
            took = format_duration(data.duration_ms / 1000)
            return f"{what} {'passed' if data.passed else 'FAILED'} in {took}: {one_line(data.command)}"
        case events.Reviewed() if data.findings:
            return f"finds: {one_line(' '.join(data.findings), 200)}"
        case events.Requested():
            return f"asks for a decision: {data.id}"
        case events.Admitted():
            return one_line(f"passed the gates {', '.join(each['query'] for each in data.gates)}")
        case events.Decided():
            who = f" by {data.principal}" if data.principal else ""
            said = f": {data.answer or data.reason}" if data.answer or data.reason else ""
            return one_line(f"{data.id} was {'answered' if data.answer else data.decision}{who}{said}", 300)
        case events.Delivered() if data.branch:
            return f"delivered {plural(len(data.files), 'file')} on {data.pull_request or data.branch}"
    return None


def equipment(has: events.Equipped) -> dict[str, str]:
    servers = [name if how == "ok" else f"{name} ({one_line(how, 200)})" for name, how in has.servers.items()]
    lists = {"groups": has.groups, "tools": has.tools, "skills": has.skills, "servers": servers}
    return {"mode": has.mode} | {name: ", ".join(each) or "none" for name, each in lists.items()}


def _trace(result: events.ToolFinished) -> str:
    facts = [result.source, *result.origin.values(), result.decision]
    return "" if facts == ["built_in", "allow"] else f" [{one_line(', '.join(facts), 200)}]"


def call(part: Part) -> str:
    with suppress(orjson.JSONDecodeError, TypeError, StopIteration):
        arguments = orjson.loads(part.text)
        return f"{part.tool} {next(arguments[name] for name in MAIN_ARGUMENTS if name in arguments)}"
    return part.tool if part.tool == "submit_plan" else f"{part.tool} {part.text}"


def _json(value: object) -> str:
    return orjson.dumps(value).decode()


def full_text(event: Event) -> str:
    match data := event.data:
        case events.ModelReplied(reply=reply):
            return indented(
                "\n".join(f"{part.tool} {part.text}".strip() for part in reply.parts if part.text)
            )
        case events.PrefixStored(prefix=prefix):
            return indented(prefix.system)
        case (
            events.TaskStarted(prompt=text)
            | events.TaskContinued(prompt=text)
            | events.TaskNudged(text=text)
            | events.TaskTold(text=text)
            | events.SummaryAsked(prompt=text)
            | events.Summarised(prompt=text)
            | events.OutsideActed(text=text)
        ):
            return indented(text)
        case events.ToolFinished() | events.CommandRan() | events.EffectSettled(outcome="unknown"):
            return indented(data.output)
    return ""
