"""Git's own three-way merge of trees, with renames, and with no index or work tree."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from runner.git.objects import Objects
from runner.git.process import GitError, complaint
from runner.git.repository import Entry, is_file, mode_of

SIDES = ("base", "ours", "theirs")
_USAGE = (128, 129)  # before 2.38, `merge-tree` took three trees and no option
# They are one longer where a conflict is merged again, as for a file that two sides renamed.
_MARKER = re.compile(rb"^(?:<{7,8}|\|{7,8}|>{7,8})(?= |\r?$)|^={7,8}(?=\r?$)", re.MULTILINE)


class GitTooOld(GitError):
    pass


@dataclass(frozen=True)
class Merged:
    tree: str  # with markers in the files that need them
    conflicts: dict[str, dict[str, Entry]]  # by path, and then by side
    is_clean: bool = True  # a conflict between renamed folders may have no path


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
    labels = dict(zip(commits, SIDES, strict=True))
    trees = dict(zip(SIDES, (base, ours, theirs), strict=True))
    conflicts: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
    edits: dict[str, Entry | None] = {}
    for entry, stage, name in re.findall(r"(\d+ \w+) (\d)\t([^\0]+)\0", listed):
        # Where a folder or a link has a file's place, git sets the file aside. Here it is only a side.
        path, side = re.sub(rf"~({'|'.join(commits)})\Z", "", name), SIDES[int(stage) - 1]
        edits[name] = _labelled(objects, objects.entry(tree, name), labels) if name == path else None
        # The side of a renamed file may be a merge itself, with markers.
        whole = entry if _labelled(objects, entry, labels) == entry else objects.entry(trees[side], path)
        conflicts[path] |= {side: whole} if whole else {}
    return Merged(objects.edited(tree, edits), dict(conflicts), not done.returncode)


def has_markers(objects: Objects, entry: Entry | None, sides: Mapping[str, Entry]) -> bool:
    """More such lines than the sides have as their own text."""
    if not (found := _markers(objects, entry)):
        return False
    base, ours, theirs = (_markers(objects, sides.get(side)) for side in SIDES)
    return bool(found - (ours | theirs | (ours + theirs - base)))


def _markers(objects: Objects, entry: Entry | None) -> Counter[bytes]:
    return Counter(_MARKER.findall(objects.content(entry)) if is_file(entry) else ())


def _labelled(objects: Objects, entry: Entry | None, labels: Mapping[str, str]) -> Entry | None:
    """Git's markers name the commits."""
    if not (entry and is_file(entry)):
        return entry
    content = given = objects.content(entry)
    for commit, side in labels.items():
        content = content.replace(commit.encode(), side.encode())
    return entry if content == given else f"{mode_of(entry)} {objects.repository.write_blob(content)}"
