"""Leaving a merge's conflicts in a worktree, and taking what was made of them. No side wins by itself."""

from runner.git import merging
from runner.versioning.bench import Bench
from runner.versioning.faults import Fault, listed
from runner.versioning.protocol import Resolution
from runner.workspace.changes import Changes
from runner.workspace.repo import Conflict


def leave(bench: Bench, merged: merging.Merged, stash: str | None = None) -> None:
    """`merged` has the index as our side."""
    conflicts = {
        path: Conflict(sides, bench.objects.entry(merged.tree, path), stash)
        for path, sides in merged.conflicts.items()
    }
    bench.carry(bench.index, merged.tree)
    ours = {path: sides.get("ours") for path, sides in merged.conflicts.items()}
    bench.update(index=bench.objects.edited(merged.tree, ours), conflicts=conflicts)


def resolve(bench: Bench, resolutions: list[Resolution]) -> Changes:
    """Ends every conflict, and gives what the files then have there."""
    conflicts, takes = bench.here.conflicts, {each.path: each.take for each in resolutions}
    if len(takes) < len(resolutions) or takes.keys() - conflicts.keys():
        cause = "`resolutions` must name only files in conflict, and each once."
        raise Fault(
            "invalid_request", f"{cause} They are: {listed(bench.terms.visible([*conflicts])) or 'none'}."
        )
    bench.write({path: conflicts[path].sides.get(take) for path, take in takes.items() if take != "file"})
    resolved = bench.entries(bench.files, conflicts)
    edited = [path for path in conflicts if takes.get(path, "file") == "file"]
    if marked := [path for path in edited if merging.has_markers(bench.objects, resolved[path])]:
        raise Fault("unresolved", f"Conflict markers are left in {listed(marked)}. Edit them away.")
    if undecided := [
        path for path in conflicts if path not in takes and resolved[path] == conflicts[path].left
    ]:
        advice = "Name each in `resolutions`, and take its file as it is, ours or theirs."
        raise Fault("unresolved", f"Nobody has chosen a side for {listed(undecided)}. {advice}")
    bench.update(conflicts={})
    return resolved
