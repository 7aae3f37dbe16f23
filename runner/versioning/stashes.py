"""Stashes, in git's own form: a commit whose parents are the head, the index and the untracked files."""

from collections.abc import Sequence
from dataclasses import dataclass

from runner.core.text import one_line
from runner.git import merging
from runner.git.objects import Revision
from runner.versioning import conflicts, protocol, showing
from runner.versioning.bench import STASHED, Bench, Json, Outcome, Sections
from runner.versioning.faults import Fault

MAX_STASHES = 128


@dataclass(frozen=True)
class Stash:
    """Its parts, as trees."""

    head: str
    index: str
    tracked: str
    untracked: str

    @classmethod
    def named(cls, bench: Bench, oid: str) -> "Stash":
        """One that was dropped from another worktree counts for as long as its conflict is here."""
        if oid not in (*bench.repo.stashes, *(each.stash for each in bench.here.conflicts.values())):
            raise Fault("unknown_stash", f"There is no stash {oid}. `stash_list` shows yours.")
        return cls.of(bench, oid)

    @classmethod
    def of(cls, bench: Bench, oid: str) -> "Stash":
        commit = bench.objects.revision(oid)
        head, index, *untracked = map(bench.objects.tree, commit.parents)
        return cls(head, index, commit.tree, untracked[0] if untracked else bench.objects.empty)

    def parts(self, bench: Bench) -> Sections:
        return {
            "index": (self.head, self.index),
            "tracked": (self.index, self.tracked),
            "untracked": (bench.objects.empty, self.untracked),
        }

    def files(self, bench: Bench, wanted: Sequence[str] = ()) -> Json:
        def listed(old: str, new: str) -> list[str]:
            return showing.changes(bench, old, showing.chosen(bench, bench.objects.changes(old, new), wanted))

        return {part: listed(*trees) for part, trees in self.parts(bench).items()}

    def whole(self, bench: Bench) -> tuple[str, str]:
        added = bench.objects.changes(bench.objects.empty, self.untracked)
        return self.head, bench.objects.edited(self.tracked, added)


def listing(bench: Bench, request: protocol.Listing) -> Json:
    def described(stash: Revision) -> Json:
        return {"id": stash.id, "message": one_line(stash.subject, 200), "on": stash.parents[0]}

    return {"stashes": [described(bench.objects.revision(each)) for each in bench.repo.stashes]}


def show(bench: Bench, request: protocol.StashShow) -> Json:
    stash, paths = Stash.named(bench, request.stash), request.paths
    return stash.files(bench, paths) | {"patch": showing.patch_of(bench, stash.parts(bench), paths)}


def create(bench: Bench, request: protocol.StashCreate) -> Outcome:
    bench.require_no_conflict()
    objects, head, index = bench.objects, bench.here.head, bench.index
    unstaged, untracked = bench.local_changes()
    untracked = untracked if request.include_untracked else {}
    if not (unstaged or untracked or index != bench.head):
        raise Fault("nothing_to_do", "There are no changes to stash.")
    if len(bench.repo.stashes) >= MAX_STASHES:
        raise Fault("limit_exceeded", f"There are {MAX_STASHES} stashes already. Drop one.")
    parents = [head, bench.commit(index, [head], b"The index of a stash\n", STASHED)]
    if untracked:
        tree = objects.edited(objects.empty, untracked)
        parents.append(bench.commit(tree, [], b"Untracked files\n", STASHED))
    message = f"{request.message.strip()}\n".encode()
    oid = bench.commit(objects.edited(index, unstaged), parents, message, STASHED)
    bench.amend(stashes=[oid, *bench.repo.stashes])
    bench.write(dict.fromkeys(untracked) | bench.entries(index, unstaged))
    if not request.keep_index:
        bench.check_out(head)
    stash = Stash.named(bench, oid)
    summary = "Moves the changes out of the files and into a stash."
    return Outcome(summary, {"stash": oid, **stash.files(bench)}, stash.parts(bench))


def apply(bench: Bench, request: protocol.StashApply) -> Outcome:
    bench.require_no_conflict()
    if bench.here.sequence and bench.here.sequence.kind != "bisect":
        bench.require_no_sequence()
    objects, stash, files, before = bench.objects, Stash.named(bench, request.stash), bench.files, bench.index
    merged = merging.merge(objects, stash.head, before, stash.tracked)
    conflicts.leave(bench, merged, request.stash)
    untracked = objects.changes(objects.empty, stash.untracked)
    bench.require_untouched(objects.empty, untracked)
    bench.write(untracked)
    if request.restore_index:
        staged = merging.merge(objects, stash.head, before, stash.index)
        if not (merged.is_clean and staged.is_clean):
            raise Fault("conflicted", "The stash conflicts with your files. Try without `restore_index`.")
        bench.update(index=staged.tree)
    elif merged.is_clean:
        # As in git, a file that the stash had added stays tracked.
        changes = objects.changes(before, merged.tree).items()
        added = {path: entry for path, entry in changes if not objects.entry(before, path)}
        bench.update(index=objects.edited(before, added))
    if is_dropped := merged.is_clean and request.operation == "stash_pop":
        _forget(bench, request.stash)
    summary = f"Applies the stash, and {'drops' if is_dropped else 'keeps'} it."
    summary += " There is a conflict." * (not merged.is_clean)
    restored = {"Staged": (before, bench.index)} if request.restore_index else {}
    return Outcome(summary, stash.files(bench), {"": (files, bench.files)} | restored)


def drop(bench: Bench, request: protocol.StashDrop) -> Outcome:
    stash, files = Stash.named(bench, request.stash), bench.files
    if any(each.stash == request.stash for each in bench.here.conflicts.values()):
        conflicts.resolve(bench, request.resolutions)
    elif request.resolutions:
        raise Fault("invalid_request", "This stash has left no conflict here. Leave `resolutions` out.")
    _forget(bench, request.stash)
    shown = stash.parts(bench) | {"What `resolutions` do to the files": (files, bench.files)}
    return Outcome("Drops the stash, and with it these changes.", stash.files(bench), shown)


def _forget(bench: Bench, oid: str) -> None:
    bench.amend(stashes=[each for each in bench.repo.stashes if each != oid])
