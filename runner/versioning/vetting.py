"""What no operation puts into a folder or an index, wherever it comes from."""

import os
import posixpath
import re
import unicodedata
from collections import Counter
from functools import cache
from typing import NoReturn

from runner.git.objects import Objects
from runner.git.repository import LINK, mode_of
from runner.run.ground import MATERIALS
from runner.versioning.bench import Bench
from runner.versioning.faults import Fault
from runner.workspace.changes import parents
from runner.workspace.ignore import OUTPUT_FOLDER, is_unstorable
from runner.workspace.repo import WORKTREES

MAX_LINK_HOPS = 40


def vet(bench: Bench, tree: str, known: list[str], verb: str) -> None:
    """The first `known` tree is the one before. What any has is let be, to keep the way back open."""
    objects = bench.objects
    fresh = objects.changes(known[0], tree)

    def refuse(path: str, why: str) -> NoReturn:
        raise Fault("unsafe_path", f"{bench.listed([path])} {why}, so it is not {verb}.")

    for path in (*fresh, *bench.here.conflicts):
        if path != path.encode(errors="replace").decode():
            refuse(path, "has a name that is not UTF-8")

    @cache
    def spellings(folder: str) -> Counter[str]:
        return Counter(map(_folded, objects.listing(tree, folder)))

    def is_alias(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        is_known = any(name in objects.listing(each, folder) for each in known)
        return not is_known and spellings(folder)[_folded(name)] > 1

    for path, entry in fresh.items():
        if not entry or any(objects.entry(each, path) == entry for each in known):
            continue
        names = re.split(r"[/\\]", path)
        if objects.entry(tree, path) != entry or {".", ".."} & {*names} or any(map(is_unstorable, names)):
            refuse(path, "could reach git's own files")
        if _folded(names[0]) in (MATERIALS, OUTPUT_FOLDER, WORKTREES):
            refuse(path, "has a name that the runner keeps for itself")
        if any(map(is_alias, (path, *parents(path)))):
            refuse(path, "differs from another name only in case")
        if mode_of(entry) == LINK and _leaves(objects, tree, path):
            refuse(path, "is a link out of the repository")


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
