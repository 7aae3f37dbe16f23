"""Leaving a merge's conflicts in a worktree, and taking what was made of them. No side wins by itself."""

from collections.abc import Set

from runner.git import merging
from runner.versioning.bench import Bench
from runner.versioning.faults import Fault
from runner.versioning.protocol import Resolution
from runner.workspace.changes import Changes
from runner.workspace.repo import Conflict


def leave(bench: Bench, merged: merging.Merged, stash: str | None = None) -> None:
    """`merged` has the index as our side."""
    objects = bench.objects
    conflicts = {
        path: Conflict(sides, objects.entry(merged.tree, path), stash)
        for path, sides in merged.conflicts.items()
    }
    bench.require_untouched(bench.index, conflicts)
    bench.carry(bench.index, merged.tree)
    # A folder that has the place of our file stays, so that its files are tracked.
    ours = bench.entries(bench.index, (path for path in conflicts if not objects.listing(merged.tree, path)))
    bench.update(index=objects.edited(merged.tree, ours), conflicts=conflicts)


def resolve(bench: Bench, resolutions: list[Resolution]) -> Changes:
    """Ends every conflict, and gives what the files then have there."""
    objects, conflicts = bench.objects, bench.here.conflicts
    takes = {each.path: each.take for each in resolutions}
    if len(takes) < len(resolutions) or takes.keys() - conflicts.keys():
        cause = "`resolutions` must name only files in conflict, and each once."
        raise Fault("invalid_request", f"{cause} They are: {bench.listed(conflicts) or 'none'}.")
    taken = {path: conflicts[path].sides.get(take) for path, take in takes.items() if take != "file"}
    # A file that is taken replaces the other side's folder.
    displaced = objects.changes(bench.index, objects.edited(bench.index, taken))
    bench.write(dict.fromkeys(displaced) | taken)
    resolved = bench.entries(bench.files, conflicts)
    _require_decided(bench, resolved, takes.keys())
    bench.update(conflicts={})
    return resolved


def _require_decided(bench: Bench, files: Changes, named: Set[str]) -> None:
    objects, conflicts = bench.objects, bench.here.conflicts
    marked = {path for path in files if merging.has_markers(objects, files[path], conflicts[path].sides)}
    untouched = {path for path in files if files[path] == conflicts[path].left}
    said = []
    if marked:
        said.append(f"Marker lines (<<<<<<<, |||||||, =======, >>>>>>>) are left in {bench.listed(marked)}.")
        said.append("Edit them out, or take one side's whole file in `resolutions`.")
    if undecided := untouched - marked - named:
        said.append(f"No side is chosen for {bench.listed(undecided)}: name it in `resolutions`.")
    if said:
        raise Fault("unresolved", " ".join(said))
