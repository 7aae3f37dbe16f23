"""The objects that no remote has yet. A checkpoint holds only blobs, so a tree or a commit goes as one."""

from collections.abc import Iterable, Iterator

from runner.git.objects import Objects, is_folder
from runner.git.repository import SUBMODULE, Entry, mode_of, oid_of
from runner.versioning.bench import Bench

Named = tuple[str, str]  # an object's type and its id


def needed(bench: Bench) -> list[Entry]:
    """Each as its type, and the id of the blob that holds it."""
    objects, found = bench.objects, set[Named]()
    for commit in map(objects.revision, bench.made):
        parents = [*map(objects.tree, commit.parents)] or [objects.empty]
        found.add(("commit", commit.id))
        found |= set.intersection(*(_added(objects, old, commit.tree) for old in parents))
    for worktree in bench.repo.worktrees.values():
        for tree in filter(None, (worktree.index, worktree.tree)):
            found |= _added(objects, objects.tree(worktree.head), tree)
        found.update(_named(entry for each in worktree.conflicts.values() for entry in each.sides.values()))
    read, write = objects.repository.read, objects.repository.write_blob
    return sorted(f"{kind} {oid if kind == 'blob' else write(read(oid))}" for kind, oid in found)


def _added(objects: Objects, old: str, new: str) -> set[Named]:
    entries = (entry for _, _, entry in objects.differences(old, new) if entry)
    return {("tree", new), *_named(entries)} if old != new else set()


def _named(entries: Iterable[Entry]) -> Iterator[Named]:
    for entry in (each for each in entries if mode_of(each) != SUBMODULE):
        yield "tree" if is_folder(entry) else "blob", oid_of(entry)
