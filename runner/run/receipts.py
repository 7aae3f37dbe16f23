"""The files that single events leave beside the journal, for people to read."""

from runner.models.messages import Json
from runner.run import cards, events, layout, operations
from runner.run.events import Event, Note
from runner.run.state import RunState
from runner.state import records
from runner.workspace.source import Source


def files_for(event: Event, state: RunState, source: Source) -> dict[str, bytes | None]:
    files: dict[str, bytes | None] = {}

    def add_receipt(kind: str, result: Json | None = None, **verdict: object) -> None:
        fields = {"seq": event.seq, "time": event.time, **verdict, **records.plain(event.data)}
        if result:  # the same as the output, in a form that people can read
            del fields["output"]
            fields["result"] = result
        files[f"{layout.folder(state.id)}/receipts/{event.seq:08}-{kind}.yaml"] = records.encode(fields)

    match data := event.data:
        case events.Checked():
            add_receipt("check", outcome="passed" if data.passed else "failed")
        case events.Delivered():
            for path in data.artifacts.keys() - set(data.large):
                files[layout.artifact(state.id, path)] = source.read(data.artifacts[path])
            if data.branch:
                add_receipt("delivery")
            if data.change and data.pull:
                files[f"{layout.proposals(data.change)}/{data.pull}"] = b""
        case events.Remembered():
            files |= cards.files_for(event, state)
        case events.Requested() | events.Decided():
            files[layout.request(data.id)] = records.encode(state.requests[data.id])
        case events.EffectSettled() if data.is_receipt:
            intent = state.effects[data.id].intent
            about = {"tool": intent.tool, "arguments": intent.arguments, "approval": intent.approval}
            about |= {"principal": person} if (person := operations.person_of(intent)) else {}
            add_receipt(
                intent.tool, operations.result_of(intent, data), outcome=data.outcome, **about, key=intent.key
            )
    if isinstance(data, events.EffectIntended | events.EffectSettled):
        effect = state.effects[data.id]
        if effect.intent.effect == "external":
            files[f"{layout.effects(effect.call)}/{state.id}"] = b"" if state.attempts(effect.call) else None
    if isinstance(data, Note | events.NoteRepeated) and data.note:
        files[layout.note(state.id, data.note)] = None
    return files
