"""A workspace's files on disk. Git never runs in such a folder: its content is an agent's."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from runner.workspace import disk
from runner.workspace.changes import Changes, folders_of, parents
from runner.workspace.errors import FileError
from runner.workspace.ignore import Ignore, is_unstorable
from runner.workspace.source import Base

MAX_FILE_BYTES = 50 * 2**20  # forges refuse files of 100 MB
MAX_FILES_PER_COMMAND = 10_000
# File times move in kernel ticks, so a second change within one would go unseen.
CLOCK_TICK_SECONDS = 0.011

Stamp = tuple[int, int, int, int]


class Folder:
    def __init__(self, root: Path, base: Base, made: set[str], kept: Callable[[str], bool]) -> None:
        """`root` holds a copy of the base, plus the paths in `made` that set-up added."""
        self.root = root
        self._base = base
        self._foreign = made | base.submodules
        self._kept = kept
        self._stamps: dict[str, Stamp] = {}
        self.settled_at = 0.0

    def apply(self, changes: Changes) -> None:
        for path in (path for path, entry in changes.items() if entry is None):
            disk.take_away(self.root, path)
        for path, entry in changes.items():
            if entry:
                disk.place(self.root, path, entry, self._base.source.read(entry))
        self._restamp(self._stat(changes))

    def locate(self, path: str) -> str:
        """The path from the root, with links followed."""
        real = Path(os.path.realpath(self.root / path))
        if not real.is_relative_to(self.root):
            raise FileError(f"{path} is outside the workspace. Give a path from the workspace's root.")
        return real.relative_to(self.root).as_posix()

    def read(self, path: str) -> bytes | None:
        file = self.root / self.locate(path)
        if not file.is_file():
            return None
        if file.stat().st_size > MAX_FILE_BYTES:
            raise FileError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MB.")
        return file.read_bytes()

    def write(self, path: str, content: bytes, changes: Changes) -> Changes:
        path = self.locate(path)
        file = self.root / path
        if any(is_unstorable(name) for name in path.split("/")):
            raise FileError(f"{path} belongs to git, and cannot be written.")
        if not self._base.submodules.isdisjoint(parents(path)):
            raise FileError(f"{path} is in a submodule, whose changes cannot be delivered.")
        if file.exists() and not file.is_file():
            raise FileError(f"{path} is not a plain file. Name a file.")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        is_foreign = not self._foreign.isdisjoint([path, *parents(path)])
        if not self._base.entry(path, changes) and (is_foreign or self._ignore().path(path)):
            return {}
        self._restamp({path: file.stat()})
        return {path: self._base.source.store(*disk.content_of(file))}

    def paths(self, under: str, changes: Changes) -> list[str]:
        under = self.locate(under)
        if not (self.root / under).is_dir():
            return [under] if (self.root / under).is_file() else []
        prefix = "" if under == "." else f"{under}/"
        is_foreign = not self._foreign.isdisjoint([under, *parents(under)])
        if prefix and (is_foreign or self._ignore().path(under, is_folder=True)):
            return self._all_below(under)
        inner = [path for module in self._base.submodules for path in self._all_below(module)]
        return sorted(path for path in (*self._stamps, *inner) if path.startswith(prefix))

    def scan(self, changes: Changes) -> Changes:
        """What a command changed."""
        found = self._stat(changes)
        touched = {path: info for path, info in found.items() if self._stamps.get(path) != _stamp(info)}
        removed = self._stamps.keys() - found.keys()
        entries: Changes = dict.fromkeys(removed)
        if sum(not self._base.entry(path, changes) for path in touched) > MAX_FILES_PER_COMMAND:
            raise FileError(
                f"It made more than {MAX_FILES_PER_COMMAND:,} files that .gitignore does not list."
            )
        for path, info in touched.items():
            if info.st_size > MAX_FILE_BYTES:
                raise FileError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MB, and not in .gitignore.")
            entries[path] = self._base.source.store(*disk.content_of(self.root / path))
        for path in removed:
            del self._stamps[path]
        self._restamp(touched)
        return {
            path: entry for path, entry in sorted(entries.items()) if entry != self._base.entry(path, changes)
        }

    def _stat(self, changes: Changes) -> dict[str, os.stat_result]:
        """The files that count: the tracked ones, and new ones that are not ignored."""
        ignore, changed_folders = self._ignore(), folders_of(changes)
        ignored: set[str] = set()

        def skip(path: str, is_folder: bool) -> bool:
            if not is_folder and self._base.entry(path, changes) and path not in self._base.submodules:
                return False
            if path in self._base.submodules or is_unstorable(path.rpartition("/")[2]):
                return True
            inherited = path.rpartition("/")[0] in ignored or path in self._foreign
            if not inherited and not ignore.name(path, is_folder=is_folder):
                return False
            ignored.add(path)
            holds_tracked = is_folder and (path in self._base.folders or path in changed_folders)
            return not (holds_tracked or self._kept(path + "/" * is_folder))

        return dict(disk.walk(self.root, skip))

    def _all_below(self, folder: str) -> list[str]:
        if (self.root / folder).is_symlink() or not (self.root / folder).is_dir():
            return []
        found = disk.walk(self.root, lambda path, _: is_unstorable(path.rpartition("/")[2]), folder)
        return sorted(path for path, _ in found)

    def _ignore(self) -> Ignore:
        return Ignore(lambda path: None if (self.root / path).is_symlink() else self.read(path), self._kept)

    def _restamp(self, files: dict[str, os.stat_result]) -> None:
        if files:
            self._stamps.update((path, _stamp(info)) for path, info in files.items())
            self.settled_at = time.monotonic() + CLOCK_TICK_SECONDS


def _stamp(info: os.stat_result) -> Stamp:
    return info.st_ctime_ns, info.st_size, info.st_mode, info.st_ino
