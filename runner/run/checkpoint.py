"""The contents of the files that a journal names. They travel with it, under a hidden ref."""

from collections.abc import Iterable

from runner.git.repository import oid_of
from runner.run import events, layout
from runner.run.events import Event
from runner.state.store import Store
from runner.workspace.source import Source


def contents(new_events: Iterable[Event], source: Source) -> dict[str, bytes]:
    with_files = (events.ToolFinished, events.TaskContinued, events.Merged)
    entries = {entry for e in new_events if isinstance(e.data, with_files) for entry in e.data.files.values()}
    return {f"{oid_of(entry)[:2]}/{oid_of(entry)[2:]}": source.read(entry) for entry in entries if entry}


def restore(run: str, store: Store, source: Source) -> None:
    if tree := store.attachment(layout.checkpoint(run)):
        missing = [path for path in tree.walk("") if source.repository.find(path.replace("/", "")) is None]
        for content in tree.read(missing).values():
            source.repository.write_blob(content)
