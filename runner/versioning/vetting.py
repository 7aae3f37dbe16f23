"""What no operation puts into a folder, whichever commit holds it."""

import os
import posixpath
import unicodedata
from collections import Counter
from functools import cache

from runner.git.objects import Objects
from runner.git.repository import LINK, mode_of
from runner.run.ground import MATERIALS
from runner.versioning.faults import Fault
from runner.workspace.changes import parents
from runner.workspace.ignore import OUTPUT_FOLDER, is_unstorable
from runner.workspace.repo import WORKTREES

MAX_LINK_HOPS = 40


def vet(objects: Objects, tree: str, known: list[str]) -> None:
    """What one of the `known` trees has already is let be, or there would be no way back to it."""
    fresh = objects.changes(known[0], tree)

    @cache
    def spellings(folder: str) -> Counter[str]:
        return Counter(map(_folded, objects.listing(tree, folder)))

    for path, entry in fresh.items():
        if not entry or any(objects.entry(each, path) == entry for each in known):
            continue
        names, is_new = path.split("/"), not any(objects.entry(each, path) for each in known)
        if any(name in ("", ".", "..") or is_unstorable(name) for name in names):
            why = "could reach git's own files"
        elif objects.entry(tree, path) != entry or _folded(names[0]) in (MATERIALS, OUTPUT_FOLDER, WORKTREES):
            why = "has a name that the runner keeps for itself"
        elif path != path.encode(errors="replace").decode():
            why = "has a name that is not UTF-8"
        elif is_new and any(
            spellings(folder)[_folded(name)] > 1
            and not any(name in objects.listing(k, folder) for k in known)
            for folder, name in (each.rpartition("/")[::2] for each in (path, *parents(path)))
        ):
            why = "differs from another only in case"
        elif mode_of(entry) == LINK and _leaves(objects, tree, path):
            why = "is a link out of the repository"
        else:
            continue
        raise Fault("unsafe_path", f"{path!a} {why}, so it is not checked out.")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _leaves(objects: Objects, tree: str, path: str) -> bool:
    """Follows links as the kernel would. One into `.git` leaves too."""
    here, ahead, hops = "", path.split("/")[::-1], 0
    while ahead and hops < MAX_LINK_HOPS:
        if (name := ahead.pop()) == "..":
            if not here:
                return True
            here = posixpath.dirname(here)
        elif is_unstorable(name):
            return True
        elif name not in ("", "."):
            entry = objects.entry(tree, step := posixpath.join(here, name))
            if not (entry and mode_of(entry) == LINK):
                here = step
            elif (target := os.fsdecode(objects.content(entry))).startswith("/") or "\0" in target:
                return True
            else:
                ahead, hops = ahead + target.split("/")[::-1], hops + 1
    return False
