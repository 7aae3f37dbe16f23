"""The contents of the files that a journal names. They travel with it, under a hidden ref.

An unfinished run has a ref of its own. When it ends, they move to a shelf that it shares with others.
"""

from collections.abc import Iterable

import orjson

from runner.git.repository import FILE, Entry, mode_of, oid_of
from runner.run import layout
from runner.run.state import RunState
from runner.state.store import Store
from runner.workspace.source import Source

Attachments = dict[str, dict[str, bytes] | None]


def place_of(state: RunState) -> tuple[str, str]:
    """The ref that has them, and what their paths start with."""
    shelf = state.finished and state.finished.shelf
    return (shelf, f"{layout.folder(state.id)}/") if shelf else (layout.checkpoint(state.id), "")


def attachments(state: RunState, pushed: int, source: Source) -> Attachments:
    """`pushed` is how many of the run's blobs its own ref has."""
    ref, folder = place_of(state)
    contents = _contents(state, state.ground.blobs[0 if folder else pushed :], source, folder)
    moved: Attachments = {layout.checkpoint(state.id): None} if folder else {}
    return moved | {ref: contents} if contents else moved


def restore(state: RunState, store: Store, source: Source) -> None:
    """Materials stay where reading puts them, which is the source's private repository."""
    ref, folder = place_of(state)
    if state.ground.blobs and (tree := store.attachment(ref)):
        oids = {path: oid_of(entry) for path, entry in tree.walk(folder.rstrip("/")).items()}
        private = {oid_of(entry) for entry in state.ground.only_materials}
        missing = [path for path, oid in oids.items() if source.repository.find(oid) is None]
        for path, content in tree.read(missing).items():
            if oids[path] not in private:
                source.repository.write_blob(content)
    for entry in (each for each in state.ground.objects if mode_of(each) != "blob"):
        if (held := source.find(entry)) is not None:
            source.repository.write(mode_of(entry).encode(), held)


def upload(run: str, oid: str, content: bytes) -> Attachments:
    """A file that answers a request waits there for the run's holder."""
    return {layout.checkpoint(run): {path_of(f"{FILE} {oid}"): content}}


def uploaded(store: Store, run: str, oid: str) -> bytes | None:
    tree, path = store.attachment(layout.checkpoint(run)), path_of(f"{FILE} {oid}")
    return tree.read([path]).get(path) if tree else None


def path_of(entry: Entry) -> str:
    return f"{oid_of(entry)[:2]}/{oid_of(entry)[2:]}"


def _contents(state: RunState, blobs: Iterable[Entry], source: Source, folder: str) -> dict[str, bytes]:
    """Without those that are gone, since a run whose ref was lost, or moved by a rival, must still end."""
    entries, pinned = set(blobs), state.ground.pinned
    if pinned and pinned.listing and pinned.listing in entries:
        entries.update(orjson.loads(source.find(pinned.listing) or b"{}").values())
    return {folder + path_of(entry): content for entry, content in source.find_all(entries).items()}
