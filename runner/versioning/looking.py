"""The operations that only look: status, log and diff."""

from runner.core.text import one_line
from runner.git import graph
from runner.versioning import bisecting, protocol, showing
from runner.versioning.bench import Bench, Json
from runner.versioning.faults import Fault
from runner.workspace.repo import MAIN

_RESOLVE = (
    "Edit the markers out of each file, or name it in `resolutions` with `take`: ours or theirs (that side's "
    "whole file; a null side deletes it), or file (as it is now)."
)
# In a rebase the sides are the other way round from what their names suggest.
_SIDES = {
    "rebase": "Ours is the new base, with what is copied so far. Theirs is your own commit, `stopped_at`.",
    "cherry_pick": "Ours is the head. Theirs is the commit to copy, `stopped_at`.",
}
_WAYS_ON = (
    "Then {0}_continue commits that, with no staging, and copies the commits left. "
    "Instead, {0}_skip drops this commit, and {0}_abort undoes it all."
)


def status(bench: Bench, request: protocol.Request | None = None) -> Json:
    unstaged, untracked = bench.local_changes()
    branch = bench.repo.target.branch if bench.repo.target else bench.terms.branch
    return {
        **({"result_is_for": branch} if branch and bench.name == MAIN else {}),
        "head": showing.commit(bench, bench.here.head),
        "staged": showing.changes(bench, bench.head, bench.objects.changes(bench.head, bench.index)),
        "unstaged": showing.changes(bench, bench.index, unstaged),
        "untracked": showing.paths(bench, untracked),
        **under_way(bench),
    }


def under_way(bench: Bench) -> Json:
    """The sequence and the conflicts, if there are any, with the ways on."""
    sequence = bench.here.sequence
    told: Json = {"sequence": sequence.id, "generation": sequence.generation} if sequence else {}
    if sequence and sequence.kind != "bisect":
        told["stopped_at"] = showing.commit(bench, sequence.todo[0])
        told["commits_left"] = len(sequence.todo) - 1
        told["next"] = f"{_SIDES[sequence.kind]} {_RESOLVE} {_WAYS_ON.format(sequence.kind)}"
    elif sequence:
        told |= bisecting.progress(bench, sequence)
    if stash := next((each.stash for each in bench.here.conflicts.values()), None):
        then = f"Then stash_drop, since the stash {stash} was kept."
        told["next"] = f"Ours is the index, and theirs is the stash. {_RESOLVE} {then}"
    return told | ({"conflicts": showing.conflicts(bench)} if bench.here.conflicts else {})


def log(bench: Bench, request: protocol.Log) -> Json:
    head, paths = bench.here.head, bench.terms.visible(request.paths)
    tip, page = _named(bench, request) or head, (f"-n{request.limit + 1}", f"--skip={request.skip}")
    is_hidden = request.paths and not paths
    found = [] if is_hidden else graph.commits(bench.objects, [tip], [], "--date-order", *page, paths=paths)
    lacking = graph.commits(bench.objects, found, [head]) if found and tip != head else []
    commits = [
        showing.commit(bench, each.id)
        | {"author": one_line(each.author_name), "date": each.time.date().isoformat()}
        | ({"parents": each.parents[:8]} if len(each.parents) != 1 else {})
        | ({"in_head": each.id not in lacking} if tip != head else {})
        for each in map(bench.objects.revision, found[: request.limit])
    ]
    more = {"next_skip": request.skip + request.limit} if found[request.limit :] else {}
    return {"commits": commits, **more}


def diff(bench: Bench, request: protocol.Diff) -> Json:
    objects, named = bench.objects, _named(bench, request)
    about: Json = {}
    match request.scope:
        case "unstaged":
            old, new = bench.index, bench.files
        case "staged":
            old, new = bench.head, bench.index
        case "commit":
            commit = objects.revision(named or bench.here.head)
            old, new = objects.tree_before(commit), commit.tree
            about = {"commit": commit.id, "message": commit.text[:4000]}
        case "merge_base":
            other = named or bench.base
            if not (shared := graph.merge_base(objects, bench.here.head, other)):
                raise Fault("unsuitable_commit", f"{other} shares no history with the head.")
            old, new, about = objects.tree(shared), bench.files, {"merge_base": shared}
    return about | showing.difference(bench, old, new, request.paths, request.context)


def _named(bench: Bench, request: protocol.AtCommit) -> str | None:
    if request.commit:
        bench.require_commits(request.commit)
    elif name := request.branch or request.tag:
        tip = bench.upstream.tip("branch" if request.branch else "tag", name)
        if not bench.objects.is_commit(tip):
            raise Fault("unsuitable_commit", f"{name} does not name a commit.")
        return tip
    return request.commit
