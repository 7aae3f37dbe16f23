"""The `.git` files of a folder and its worktrees, which lead commands to a git directory outside it."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from runner.git.gitdir import GitDir, pointer
from runner.git.repository import FILE
from runner.workspace import disk
from runner.workspace.repo import MAIN, folder_of
from runner.workspace.source import Base

MAX_POINTER_BYTES = 5000


class Links:
    def __init__(self, root: Path, checkout: Path, base: Base) -> None:
        self.git_dir = GitDir(
            root.with_suffix(".git"), checkout.with_suffix(".git"), base.revision, base.submodules
        )
        self.shown: object = None  # the state that it was last written for
        self._root, self._checkout = root, checkout

    def mend(self, worktrees: Iterable[str]) -> None:
        """One that a command has changed is left as it is."""
        for name in {MAIN, *worktrees}:
            path, wanted = f"{folder_of(name)}.git", pointer(self.git_dir.of(name))
            if self._is_in_place(name) and self._content(path) != wanted and not self.is_changed(name):
                with suppress(PermissionError):
                    disk.place(self._root, path, FILE, wanted)

    def is_changed(self, worktree: str) -> bool:
        path = f"{folder_of(worktree)}.git"
        own = (pointer(self.git_dir.of(worktree)), (self._checkout / ".git").read_bytes())
        is_there = self._is_in_place(worktree) and os.path.lexists(self._root / path)
        return is_there and self._content(path) not in own

    def _is_in_place(self, worktree: str) -> bool:
        folder = self._root / folder_of(worktree)
        return disk.is_folder(folder) and folder.resolve() == folder

    def _content(self, path: str) -> bytes | None:
        with suppress(OSError):
            return disk.content_below(self._root, path, MAX_POINTER_BYTES)[1]
        return None
