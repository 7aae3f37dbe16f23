"""Git's own three-way merge of trees, with renames, and with no index or work tree."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass

from runner.git.objects import Objects
from runner.git.process import GitError, complaint
from runner.git.repository import Entry, mode_of

SIDES = ("base", "ours", "theirs")
_USAGE = (128, 129)  # before 2.38, `merge-tree` took three trees and no option
_MARKER = re.compile(rb"^(<{7} ours|\|{7} base|>{7} theirs)\b", re.MULTILINE)


class GitTooOld(GitError):
    pass


@dataclass(frozen=True)
class Merged:
    tree: str  # with markers in the files that need them
    conflicts: dict[str, dict[str, Entry]]  # by path, and then by side
    is_clean: bool = True


def merge(objects: Objects, base: str, ours: str, theirs: str) -> Merged:
    if base == ours or theirs in (base, ours):
        return Merged(theirs if base == ours else ours, {})
    # Before 2.40 it takes no merge base, so it is given commits that have this one.
    root = objects.commit(base, [], b"", 0, None)
    commits = [root, *(objects.commit(tree, [root], b"", 0, None) for tree in (ours, theirs))]
    style = ("-c", "merge.conflictStyle=diff3", "-c", "core.abbrev=no")
    done = objects.git.attempt(*style, "merge-tree", "--write-tree", "-z", "--no-messages", *commits[1:])
    if done.returncode in _USAGE and re.search(b"usage: git merge-tree|--write-tree", done.stderr):
        raise GitTooOld("Merging commits takes git 2.38 or newer.", "Upgrade git where the runner runs.")
    if done.returncode > 1 or not done.stdout:
        raise GitError(f"git merge-tree failed: {complaint(done)}")
    tree, _, listed = os.fsdecode(done.stdout).partition("\0")
    conflicts: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
    for entry, stage, path in re.findall(r"(\d+ \w+) (\d)\t([^\0]+)\0", listed):
        conflicts[path][SIDES[int(stage) - 1]] = entry
    files = {path: entry for path in conflicts if (entry := objects.entry(tree, path)) and entry[:3] == "100"}
    named = {path: _with_sides_named(objects, entry, commits) for path, entry in files.items()}
    return Merged(objects.edited(tree, named), dict(conflicts), not done.returncode)


def has_markers(objects: Objects, entry: Entry | None) -> bool:
    return bool(entry and entry[:3] == "100" and _MARKER.search(objects.content(entry)))


def _with_sides_named(objects: Objects, entry: Entry, commits: list[str]) -> Entry:
    content = objects.content(entry)
    for commit, side in zip(commits, SIDES, strict=True):
        content = content.replace(commit.encode(), side.encode())
    return f"{mode_of(entry)} {objects.repository.write_blob(content)}"
