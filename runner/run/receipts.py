"""The files that single events leave beside the journal, for people to read."""

from runner.run import events, layout
from runner.run.events import Event
from runner.run.state import RunState
from runner.state import records
from runner.workspace.source import Source


def files_for(event: Event, state: RunState, source: Source) -> dict[str, bytes]:
    folder, stamp = layout.folder(state.id), {"seq": event.seq, "time": event.time}
    match data := event.data:
        case events.Checked():
            verdict = {"outcome": "passed" if data.passed else "failed"}
            return {
                f"{folder}/receipts/{event.seq:08}-check.yaml": records.encode(
                    stamp | verdict | records.plain(data)
                )
            }
        case events.Delivered():
            files = {
                layout.artifact(state.id, path): source.read(entry)
                for path, entry in data.artifacts.items()
                if entry
            }
            if data.branch:
                files[f"{folder}/receipts/{event.seq:08}-delivery.yaml"] = records.encode(
                    stamp | records.plain(data)
                )
            return files
        case events.Requested() | events.Decided():
            return {layout.request(data.id): records.encode(state.requests[data.id])}
    return {}
