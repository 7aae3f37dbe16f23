"""Folders that have left the tip of the branch, and can still be read as if they had not.

The branch's earlier commits hold them, so each clone and mirror does, and the tip only lists their ids. A
folder that is at the tip again counts instead of the one that is listed.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Self

from runner.core.errors import RunnerError
from runner.git.link import Link
from runner.git.repository import FOLDER, Entry, oid_of
from runner.git.tree import Tree

LISTS = "archive"
_FETCHED_SINGLY = 3  # whoever needs more lists than this is likely to need many
_FOLDER = re.compile(r"runs/(\w\w)/\w\w/[^/\n]+")
LINE = re.compile(rf"([0-9a-f]{{40}}|[0-9a-f]{{64}}) ({_FOLDER.pattern})")


def folder_of(path: str) -> str | None:
    """The folder that would take this path to the archive."""
    found = _FOLDER.match(path)
    return found and found[0]


def list_of(folder: str) -> str:
    return f"{LISTS}/{folder.split('/')[1]}.txt"


def encode(listed: Mapping[str, Entry]) -> bytes:
    return "".join(f"{oid_of(entry)} {folder}\n" for folder, entry in sorted(listed.items())).encode()


@lru_cache(maxsize=512)
def decode(path: str, content: bytes) -> dict[str, Entry]:
    """To skip a line would be to start its run again."""
    listed = {}
    for number, line in enumerate(content.decode(errors="replace").splitlines(), 1):
        if not (found := LINE.fullmatch(line)) or list_of(found[2]) != path:
            raise RunnerError(
                f"{path} on runner/state cannot be read at line {number}.",
                "Restore the file from the branch's history.",
            )
        listed[found[2]] = f"{FOLDER} {found[1]}"
    return listed


class State(Tree):
    """A commit of the branch. Any path in an archived folder is found; only `runs/xx/yy` does not name it."""

    def __init__(self, link: Link, commit: str) -> None:
        super().__init__(link, commit)
        self._lists: dict[str, dict[str, Entry]] = {}

    def at(self, commit: str) -> Self:
        return type(self)(self._link, commit)

    def entry(self, path: str) -> Entry | None:
        return super().entry(path) or self.archived(path)

    def prepare(self, paths: Iterable[str]) -> None:
        wanted = list(paths)
        if LISTS in self.entries():
            super().prepare(folders := {folder for path in wanted if (folder := folder_of(path))})
            self._load(list_of(folder) for folder in folders if not Tree.entry(self, folder))
            self.open(folders)
        super().prepare(wanted)

    def lacking(self, paths: Iterable[str]) -> set[str]:
        if self._link.reaches_all:
            return set()
        trees = {path: oid_of(entry) for path in paths if (entry := self.archived(folder_of(path) or ""))}
        absent = self._link.lacking(set(trees.values()))
        self.prepare(rest := [path for path, oid in trees.items() if oid not in absent])
        # The cache may have a folder without its files.
        files = {
            path: {*map(oid_of, self.walk(path).values())} or {self.oid(path) or trees[path]} for path in rest
        }
        absent = self._link.lacking(set().union(*files.values()))
        return {path for path in trees if path not in files or files[path] & absent}

    def archived(self, folder: str) -> Entry | None:
        if LISTS not in self.entries() or not _FOLDER.fullmatch(folder) or super().entry(folder):
            return None
        return self.listed_in(list_of(folder)).get(folder)

    def listed_in(self, path: str) -> dict[str, Entry]:
        if path not in self._lists:
            self._load([path] if len(self._lists) < _FETCHED_SINGLY else [path, *self.walk(LISTS)])
        return self._lists[path]

    def listed(self, lists: Iterable[str]) -> dict[str, Entry]:
        """The folders that they name."""
        self._load(wanted := set(lists))
        return {folder: entry for path in wanted for folder, entry in self._lists[path].items()}

    def listed_otherwise(self, other: "State | None") -> set[str]:
        """The folders on which the lists of the two disagree."""
        own, others = self.walk(LISTS), other.walk(LISTS) if other else {}
        lists = {path for path, _ in own.items() ^ others.items()}
        before = other.listed(lists) if other else {}
        return {folder for folder, _ in self.listed(lists).items() ^ before.items()}

    def archiving(self, folders: Mapping[str, Entry]) -> dict[str, bytes | None]:
        """The changes that move these to the archive."""
        lists: dict[str, dict[str, Entry]] = defaultdict(dict)
        for folder, entry in (self.listed(map(list_of, folders)) | dict(folders)).items():
            lists[list_of(folder)][folder] = entry
        return {**dict.fromkeys(folders), **{path: encode(listed) for path, listed in lists.items()}}

    def recalling(self, paths: Iterable[str], written: Iterable[str]) -> dict[str, bytes]:
        """The files that must come back with a change to these paths, unless an earlier one brought them."""
        self.prepare(changed := list(paths))  # a commit cannot be made without the folders that it changes
        folders = {folder for path in changed if (folder := folder_of(path)) and self.archived(folder)}
        if folders:
            folders -= set(map(folder_of, written))
        return self.read([path for folder in folders for path in self.walk(folder)]) if folders else {}

    def _load(self, lists: Iterable[str]) -> None:
        if unread := set(lists) - self._lists.keys():
            contents = self.read(unread)
            self._lists |= {path: decode(path, contents.get(path, b"")) for path in unread}
