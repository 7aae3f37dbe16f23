"""The files that single events leave beside the journal, for people to read."""

from runner.run import events, layout
from runner.run.events import Event, Note
from runner.run.state import RunState
from runner.state import records
from runner.workspace.source import Source


def files_for(
    event: Event, state: RunState, source: Source
) -> tuple[dict[str, bytes | None], dict[str, bytes]]:
    """Those for the state branch, and those too large for it."""
    small: dict[str, bytes | None] = {}
    large: dict[str, bytes] = {}

    def add_receipt(kind: str, **verdict: object) -> None:
        fields = {"seq": event.seq, "time": event.time, **verdict, **records.plain(event.data)}
        small[f"{layout.folder(state.id)}/receipts/{event.seq:08}-{kind}.yaml"] = records.encode(fields)

    match data := event.data:
        case events.Checked():
            add_receipt("check", outcome="passed" if data.passed else "failed")
        case events.Delivered():
            for path, entry in data.artifacts.items():
                (large if path in data.large else small)[layout.artifact(state.id, path)] = source.read(entry)
            if data.branch:
                add_receipt("delivery")
        case events.Requested() | events.Decided():
            small[layout.request(data.id)] = records.encode(state.requests[data.id])
        case events.EffectSettled() if data.is_receipt:
            intent = state.effects[data.id].intent
            about = {"tool": intent.tool, "arguments": intent.arguments, "approval": intent.approval}
            add_receipt(intent.tool, outcome=data.outcome, **about, key=intent.key)
    if isinstance(data, events.EffectIntended | events.EffectSettled):
        effect = state.effects[data.id]
        if effect.intent.effect == "external":
            small[f"{layout.effects(effect.call)}/{state.id}"] = b"" if state.attempts(effect.call) else None
    if isinstance(data, Note | events.NoteRepeated) and data.note:
        small[layout.note(state.id, data.note)] = None
    return small, large
