"""Further checkouts, each a folder of the workspace that is never delivered. Any other folder is foreign."""

from runner.core.text import one_line, plural
from runner.git.objects import is_folder
from runner.git.repository import SUBMODULE, mode_of, oid_of
from runner.versioning import protocol, showing
from runner.versioning.bench import Bench, Json, Outcome
from runner.versioning.faults import Fault
from runner.workspace.repo import MAIN, WORKTREES, Worktree, folder_of

MAX_WORKTREES = 16


def listing(bench: Bench, request: protocol.Listing) -> Json:
    def described(name: str) -> Json:
        bench.enter(name)
        here, head = bench.here, showing.commit(bench, bench.here.head)
        is_clean = bench.head == bench.index == bench.files
        state = _drift(bench, name) or ("clean" if is_clean else "dirty")
        extra = {"locked": here.lock, "sequence": here.sequence and here.sequence.id}
        about = {
            "name": name or None,
            "path": folder_of(name).rstrip("/") or ".",
            "head": head,
            "state": state,
        }
        return about | {key: value for key, value in extra.items() if value}

    return {"worktrees": [described(name) for name in bench.repo.worktrees]}


def create(bench: Bench, request: protocol.WorktreeCreate) -> Outcome:
    objects, repo, name = bench.objects, bench.repo, request.name
    is_foreign = name in objects.listing(bench.files, WORKTREES) or objects.entry(bench.files, WORKTREES)
    if name in repo.worktrees or name in repo.retired or is_foreign:
        raise Fault("name_taken", f"{name} is or was in use, and no name is used twice. Choose another.")
    if len(repo.worktrees) > MAX_WORKTREES:
        raise Fault("limit_exceeded", f"There are {MAX_WORKTREES} worktrees already. Remove one.")
    bench.require_commits(commit := request.commit or bench.here.head)
    bench.trees[name] = tree = objects.tree(commit)
    bench.amend(worktrees=repo.worktrees | {name: Worktree(commit, tree, tree=tree)})
    bench.cleared.append(name)
    bench.enter(name)
    path = folder_of(name).rstrip("/")
    return Outcome(f"Checks out a commit in {path}, where nothing counts for the result.", {"path": path})


def lock(bench: Bench, request: protocol.WorktreeLock) -> Outcome:
    bench.enter(request.name)
    _require_unlocked(bench)
    bench.update(lock=one_line(request.reason or "No reason was given.", 500))
    return Outcome(f"Locks {request.name}, so that it is neither removed nor pruned.")


def release(bench: Bench, request: protocol.WorktreeRelease) -> Outcome:
    bench.enter(name := request.name)
    if request.operation == "worktree_unlock":
        if not bench.here.lock:
            raise Fault("nothing_to_do", f"{name} is not locked.")
        bench.update(lock=None)
        return Outcome(f"Unlocks {name}.")
    _require_unlocked(bench)
    require_in_place(bench)
    bench.require_no_sequence()
    bench.require_clean()
    if untracked := bench.objects.changes(bench.index, bench.files):
        cause = f"{name} has {bench.listed(untracked)}, which would be lost."
        raise Fault("dirty", f"{cause} Delete or stash that first.")
    return Outcome(f"Removes {name}. Its commits can still be named.", {"removed": [_retire(bench, name)]})


def prune(bench: Bench, request: protocol.WorktreePrune) -> Outcome:
    worktrees = bench.repo.worktrees.items()
    gone = [name for name, each in worktrees if _drift(bench, name) == "missing" and not each.lock]
    if not gone:
        raise Fault("nothing_to_do", "No unlocked worktree has lost its folder.")
    removed = [_retire(bench, name) for name in gone]
    return Outcome(f"Forgets {plural(len(gone), 'worktree')} whose files are gone.", {"removed": removed})


def require_in_place(bench: Bench) -> None:
    if drift := _drift(bench, bench.name):
        advice = "Delete what is there, and" if drift == "replaced" else "Put its files back, or"
        raise Fault("drifted", f"The folder of {bench.name} is {drift}. {advice} use worktree_prune.")


def _drift(bench: Bench, name: str) -> str | None:
    worktree = bench.repo.worktrees[name]
    if worktree.changes.get(""):
        return "replaced"
    is_gone = name != MAIN and not _has_files(bench, bench.trees[name]) and _has_files(bench, worktree.index)
    return "missing" if is_gone else None


def _has_files(bench: Bench, tree: str) -> bool:
    """A submodule is none, since a worktree has no folder for it."""
    entries = bench.objects.listing(tree, "").values()
    stored = (entry for entry in entries if mode_of(entry) != SUBMODULE)
    return any(not is_folder(entry) or _has_files(bench, oid_of(entry)) for entry in stored)


def _require_unlocked(bench: Bench) -> None:
    if bench.here.lock:
        raise Fault("locked", f"{bench.name} is locked: {bench.here.lock}")


def _retire(bench: Bench, name: str) -> Json:
    repo = bench.repo
    bench.enter(MAIN)
    others = {other: each for other, each in bench.repo.worktrees.items() if other != name}
    bench.amend(worktrees=others, retired=[*repo.retired, name])
    del bench.trees[name]
    bench.cleared.append(name)
    return {"name": name, "head": repo.worktrees[name].head}
