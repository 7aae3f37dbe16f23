"""The files that single events leave beside the journal, for people to read."""

from runner.run import events, layout
from runner.run.events import Event
from runner.run.state import RunState
from runner.state import records
from runner.workspace.source import Source

Files = dict[str, bytes]


def files_for(event: Event, state: RunState, source: Source) -> tuple[Files, Files]:
    """Those for the state branch, and those too large for it."""
    small: Files = {}
    large: Files = {}

    def add_receipt(kind: str, **verdict: str) -> None:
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
    return small, large
