"""One step in full. Nothing is cut or wrapped."""

from collections.abc import Iterator
from dataclasses import asdict

import orjson
from rich.text import Text

from runner.cli import output
from runner.cli.drawing import runs, sheet
from runner.core.text import indented
from runner.history import narration, sums
from runner.history.span import Span
from runner.history.timeline import step
from runner.history.timeline.step import Context, Step
from runner.models.messages import Attachment, Message, Prompt, Reply
from runner.run import asking, events
from runner.run.events import Event
from runner.run.segments import Stored

Section = tuple[str, str]  # a title, and a text that is indented so that it cannot pass for one

OUTSIDE = "An outside program made this request, and the journal has only the reply."


def one(stored: Stored, seq: int, *, as_json: bool) -> None:
    found = step.at(stored, seq)
    span, context = found.span, found.context
    if as_json:
        own = [
            {"seq": each.seq, "time": each.time, "type": each.type, "data": each.data}
            for each in found.events
        ]
        sent = context and vars(context) | {"messages": [_with_role(each) for each in context.messages]}
        return output.json(
            {"span": span and runs.fields(span), "context": sent, "call": found.call, "events": own}
        )
    first = found.events[0]
    about = [sheet.said(f"{stored.state.id} step {seq}", "bold"), sheet.said(narration.speaker(first))]
    about += [Text(f"{first.time[:10]} {first.time[11:19]} UTC", "dim"), *(_facts(span) if span else ())]
    sheet.show(sheet.flowed([each for each in about if each]))
    for title, text in _sections(found):
        sheet.show([Text(), sheet.said(title, "bold cyan")])
        if text:
            output.result(text)
    return None


def _facts(span: Span) -> Iterator[Text]:
    yield sheet.said(f"{span.kind} {span.name}".replace("round round", "round"), most=60)
    yield from (sheet.took(span.seconds), sheet.outcome(span.outcome, span))
    if span.cost["calls"]:
        yield Text(sums.in_words(span.cost))
    if span.charge and (usage := span.charge.usage).output_tokens:
        cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
        yield Text(f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out")


def _sections(found: Step) -> Iterator[Section]:
    if found.context:
        yield from _sent(found.context)
    elif found.span and found.span.kind == "model":
        yield OUTSIDE, ""
    if found.call:
        yield f"Arguments of {found.call.tool}", indented(found.call.text)
    for event in found.events:
        yield from _happened(event)


def _sent(context: Context) -> Iterator[Section]:
    yield "System", indented(context.prefix.system)
    for tool in context.prefix.tools:
        yield (
            f"Tool {tool.name}",
            indented(f"{tool.description}\n{orjson.dumps(tool.parameters).decode()}"),
        )
    if context.is_shortened:
        yield "The conversation had been shortened. This is what was left of it.", ""
    tools: list[str] = []
    for message in context.messages:
        if isinstance(message, Reply):
            tools = [call.tool for call in message.calls]
            yield "Assistant", _reply(message)
            continue
        if isinstance(message, Prompt):
            yield "User", indented(message.text)
        else:
            for tool_name, result in zip(tools, message.results, strict=False):
                yield (
                    f"{'Error' if result.is_error else 'Result'} of {tool_name}",
                    indented(result.text),
                )
        yield from map(_attached, message.attachments)


def _happened(event: Event) -> Iterator[Section]:
    match data := event.data:
        case events.ModelRequested() | events.ToolStarted():
            pass
        case events.ModelReplied(reply=reply):
            yield "Reply" if reply.stop == "done" else f"Reply ({reply.stop})", _reply(reply)
        case events.ToolFinished():
            yield f"Result ({data.outcome.replace('_', ' ')})", narration.full_text(event)
            yield from map(_attached, data.attachments)
            if data.files:
                yield "Changed files", indented("\n".join(data.files))
        case events.GitChanged():
            yield f"Step {event.seq}: git {data.operation}", ""
            if data.files:
                yield "Changed files", indented("\n".join(data.files))
        case events.Requested():
            yield data.id, indented(asking.in_words(data.type, data.subject))
        case _:
            title = narration.describe(event, why=True) or event.type.replace("_", " ")
            given = {name: value for name, value in asdict(data).items() if value not in (None, "", [], {})}
            fields = orjson.dumps(given, option=orjson.OPT_INDENT_2).decode() if given else ""
            yield f"Step {event.seq}: {title}", narration.full_text(event) or indented(fields)


def _reply(reply: Reply) -> str:
    hidden = "[a block that only its vendor reads, such as reasoning; --json has it]"
    parts = (hidden if part.type == "native" else f"{part.tool} {part.text}".strip() for part in reply.parts)
    return indented("\n".join(parts))


def _attached(attachment: Attachment) -> Section:
    unfit = f", but not for {', '.join(attachment.unfit_for)}" if attachment.unfit_for else ""
    return f"Attached: {attachment.name} ({attachment.media_type}){unfit}", ""


def _with_role(message: Message) -> dict[str, object]:
    role = "user" if isinstance(message, Prompt) else "assistant" if isinstance(message, Reply) else "tool"
    return {"role": role, **orjson.loads(orjson.dumps(message))}
