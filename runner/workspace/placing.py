"""Puts entries on disk, so that a folder has what a fresh one with the same changes would have."""

import filecmp
import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runner.git import lfs
from runner.git.repository import SUBMODULE, Entry, mode_of
from runner.workspace import disk
from runner.workspace.changes import Changes, parents
from runner.workspace.repo import worktree_of
from runner.workspace.source import Base

SECOND_NS = 10**9


@dataclass(frozen=True)
class Placer:
    root: Path
    base: Base
    checkout: Path  # the base's, with its submodules and the content of its LFS files

    def place(self, changes: Changes) -> None:
        for path in (path for path, entry in changes.items() if entry is None):
            disk.take_away(self.root, path)
        for path, entry in changes.items():
            if entry:
                self._put(path, entry)

    def add_worktree(self, prefix: str, changes: Changes) -> None:
        """From the checkout: that is faster than file by file, and keeps the checkout's index valid."""
        disk.make_folders(self.root, prefix)
        disk.copy_checkout(self.checkout, self.root / prefix, is_large=self.base.is_large)
        (self.root / prefix / ".git").unlink()
        had = {prefix + path: entry for path, entry in self.base.entries.items()}
        surplus: Changes = {path: None for path in had if not changes.get(path)}
        self.place(surplus | {path: new for path, new in changes.items() if new and new != had.get(path)})

    def files_at(self, places: Collection[str]) -> set[str]:
        """At them, below them, or where a folder on the way to them should be."""
        found = set()
        for place in places:
            if blocker := next(
                (up for up in reversed([place, *parents(place)]) if not self._is_folder(up)), None
            ):
                found |= {blocker} if os.path.lexists(f"{self.root}/{blocker}") else set()
            else:
                found.update(disk.names_below(self.root, place))
        return found

    def is_as_checked_out(self, path: str) -> bool:
        with suppress(OSError):
            here, there = self.root / path, self.checkout / path
            return here.readlink() == there.readlink() if here.is_symlink() else filecmp.cmp(here, there)
        return False

    def _is_folder(self, path: str) -> bool:
        return disk.is_folder(f"{self.root}/{path}")

    def _put(self, path: str, entry: Entry) -> None:
        if mode_of(entry) == SUBMODULE:
            disk.make_folders(self.root, f"{path}/")
            disk.copy(self.checkout / path, self.root / path)
            return
        file, content = f"{self.root}/{path}", self.base.source.read(entry)
        replaced = disk.place(self.root, path, mode_of(entry), content)
        if content.startswith(lfs.POINTER) and entry == self.base.entries.get(own := worktree_of(path)[1]):
            shutil.copyfile(self.checkout / own, file)
        # Python and git take a file for unchanged if its size and its second are.
        if replaced and replaced.st_size == len(content):
            later = (replaced.st_mtime_ns // SECOND_NS + 1) * SECOND_NS
            if os.lstat(file).st_mtime_ns < later:
                os.utime(file, ns=(later, later), follow_symlinks=False)


def placeable(base: Base, had: Changes, changes: Changes) -> Changes:
    """Those that change a folder. Only a checkout can move a submodule, so it has the base's or none."""

    def on_disk(path: str, entry: Entry | None) -> Entry | None:
        if entry and entry.startswith(SUBMODULE):
            return base.entries[path] if path in base.submodules else None
        return entry

    wanted = {path: on_disk(path, entry) for path, entry in changes.items()}
    return {path: entry for path, entry in wanted.items() if entry != base.entry(path, had)}
