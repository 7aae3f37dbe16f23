"""Copying commits onto the head, one by one, as both a cherry-pick and a rebase do."""

import re
from collections.abc import Iterator
from dataclasses import replace

from runner.core.text import plural
from runner.git import merging
from runner.git.objects import Revision
from runner.versioning import conflicts, protocol, sequences, showing
from runner.versioning.bench import Bench, Json, Outcome
from runner.versioning.committing import require_committable
from runner.versioning.faults import Fault
from runner.workspace.repo import Sequence

_TRAILER = re.compile(rb"[A-Za-z0-9-]+ *:|\(cherry picked from commit ")


def cherry_pick(bench: Bench, request: protocol.CherryPickStart) -> Outcome:
    sequence = sequences.begin(bench, "cherry_pick", todo=request.commits)
    bench.require_commits(*request.commits)
    for commit in map(bench.objects.revision, request.commits):
        if len(commit.parents) != 1:
            cause = f"{commit.id} has {plural(len(commit.parents), 'parent')}, and only one will do."
            raise Fault("unsuitable_commit", f"{cause} For a merge, name the commits that it brought.")
    started = Outcome(f"Starts a cherry-pick of {plural(len(request.commits), 'commit')}.")
    return pick(bench, sequence, bench.here.head).after(started)


def proceed(bench: Bench, request: protocol.Continue) -> Outcome:
    sequence, head, stopped = sequences.resume(bench, request), bench.here.head, bench.here.conflicts
    resolved = conflicts.resolve(bench, request.resolutions)
    # A side that is taken whole is not the agent's writing.
    written = {path: new for path, new in resolved.items() if new not in stopped[path].sides.values()}
    require_committable(bench, written, "Take one side of it in `resolutions`.")
    bench.update(index=bench.objects.edited(bench.index, resolved))
    if unstaged := bench.local_changes()[0]:
        raise Fault("dirty", f"There are changes to {bench.listed(unstaged)}. Stage or revert them first.")
    done = _copy(bench, sequence, bench.objects.revision(sequence.todo[0]), head, bench.index)
    return pick(bench, replace(sequence, todo=sequence.todo[1:]), head, done)


def skip(bench: Bench, request: protocol.Skip) -> Outcome:
    sequence = sequences.resume(bench, request)
    details, lost = {"skipped": showing.commit(bench, sequence.todo[0])}, bench.discard()
    skipped = Outcome("Leaves out a commit, and throws away every change to a tracked file.", details, lost)
    return pick(bench, replace(sequence, todo=sequence.todo[1:]), bench.here.head).after(skipped)


def pick(bench: Bench, sequence: Sequence, onto: str, done: Json | None = None) -> Outcome:
    """Goes as far as the first conflict, after the commit that is `done`. The files change once."""
    objects, todo, stop = bench.objects, sequence.todo, None
    copied, head = [done] if done else [], (done and done["as"]) or onto
    while todo and not stop:
        commit = objects.revision(todo[0])
        merged = merging.merge(objects, objects.tree_before(commit), objects.tree(head), commit.tree)
        if merged.is_clean:
            copied.append(_copy(bench, sequence, commit, head, merged.tree))
            head, todo = copied[-1]["as"] or head, todo[1:]
        else:
            stop = merged
    bench.check_out(head)
    bench.update(sequence=replace(sequence, todo=todo) if stop else None)
    if stop:
        conflicts.leave(bench, stop)
    elif sequence.target:
        bench.amend(target=sequence.target)
    ending = "Stops at a conflict." if stop else f"Completes {sequence.id}."
    # One by one, since the history keeps what a later commit takes back.
    copies = [objects.revision(each["as"]) for each in copied if each["as"]]
    shown = {f"{each.id} {each.subject}": (objects.tree_before(each), each.tree) for each in copies}
    shown |= {"Where it stops": (bench.head, stop.tree)} if stop else {}
    return Outcome(" ".join([*_tally(copied), ending]), {"copied": copied}, shown)


def _tally(copied: list[Json]) -> Iterator[str]:
    if made := sum(bool(each["as"]) for each in copied):
        yield f"Copies {plural(made, 'commit')}."
    if dropped := len(copied) - made:
        yield f"Drops {plural(dropped, 'commit')} with nothing left to change."


def _copy(bench: Bench, sequence: Sequence, commit: Revision, head: str, tree: str) -> Json:
    """A commit that was empty from the start is kept."""
    objects, message = bench.objects, commit.message
    was_empty = commit.tree == objects.tree_before(commit)
    if sequence.kind == "cherry_pick":
        message = _with_origin(message.rstrip(), commit.id)
    is_kept = was_empty or tree != objects.tree(head)
    copy = bench.commit(tree, [head], message, commit) if is_kept else None
    return showing.commit(bench, commit.id) | {"as": copy}


def _with_origin(message: bytes, commit: str) -> bytes:
    """Trailers such as Signed-off-by count only in the last paragraph, so it joins theirs."""
    above, _, last = message.rpartition(b"\n\n")
    lines = [line for line in last.split(b"\n") if not line[:1].isspace()]
    gap = "\n" if above and all(map(_TRAILER.match, lines)) else "\n\n"
    return message + f"{gap}(cherry picked from commit {commit})\n".encode()
