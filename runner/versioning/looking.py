"""The operations that only look: status, log and diff."""

from runner.core.text import one_line
from runner.git import graph
from runner.versioning import bisecting, protocol, showing
from runner.versioning.bench import Bench, Json
from runner.versioning.faults import Fault
from runner.workspace.repo import MAIN

WAYS = {
    "rebase": "rebase_continue, rebase_skip or rebase_abort",
    "cherry_pick": "cherry_pick_continue, cherry_pick_skip or cherry_pick_abort",
}
RESOLVE = (
    "Edit the markers out of each file, or name it in `resolutions` with `take`: ours, theirs (a null side "
    "deletes it) or file (as it is now). Then {}."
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
    here, conflicts = bench.here, {"conflicts": showing.conflicts(bench)} if bench.here.conflicts else {}
    if not (sequence := here.sequence):
        stash = next((each.stash for each in here.conflicts.values()), None)
        way = RESOLVE.format(f"stash_drop, since the stash {stash} was kept")
        return conflicts and {"next": f"Ours is the index, and theirs is the stash. {way}"} | conflicts
    named = {"sequence": sequence.id, "generation": sequence.generation}
    if sequence.kind == "bisect":
        return named | bisecting.progress(bench, sequence)
    stopped = {"stopped_at": showing.commit(bench, sequence.todo[0]), "commits_left": len(sequence.todo) - 1}
    sides = "Ours is the head so far, and theirs is the commit that it stopped at."
    return named | stopped | {"next": f"{sides} {RESOLVE.format(WAYS[sequence.kind])}"} | conflicts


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
    return {"commits": commits} | (
        {"next_skip": request.skip + request.limit} if found[request.limit :] else {}
    )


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
            other = named or (bench.repo.target.commit if bench.repo.target else bench.repo.base)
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
