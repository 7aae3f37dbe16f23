"""A workspace's files on disk. Git never runs in such a folder: its content is an agent's."""

import os
import re
from collections.abc import Callable, Collection, Set
from pathlib import Path

from runner.git.repository import FILE, SUBMODULE, Entry
from runner.workspace import disk
from runner.workspace.changes import MAX_FILE_BYTES, Changes, outside, parents
from runner.workspace.errors import FileError
from runner.workspace.ignore import Ignore, is_unstorable
from runner.workspace.links import Links
from runner.workspace.placing import Placer
from runner.workspace.repo import folder_of
from runner.workspace.source import Base
from runner.workspace.stamps import Stamps

MAX_FILES_PER_COMMAND = 10_000

_NOT_UTF8 = re.compile("[\ud800-\udfff]")


class Folder:
    def __init__(
        self, root: Path, base: Base, checkout: Path, made: set[str], kept: Callable[[str], bool]
    ) -> None:
        """`root` holds a copy of the base's checkout, plus the paths in `made` that set-up added."""
        self.root = root
        self.links = Links(root, checkout, base)
        self._base = base
        self._placer = Placer(root, base, checkout)
        self._made = made
        self._kept = kept
        self._applied: Changes = {}
        self._submodules = set(base.submodules)
        self._worktrees: Set[str] = frozenset()
        self._stamps: Stamps | None = None

    def place(self, changes: Changes, worktrees: Set[str] = frozenset()) -> None:
        """The changes are `placeable`. `worktrees` are all that there are from now on."""
        for prefix in map(folder_of, worktrees - self._worktrees):
            own = {path: entry for path, entry in changes.items() if path.startswith(prefix)}
            self._add_worktree(prefix, own)
            changes = outside(changes, prefix)
        self._worktrees = worktrees
        self._placer.place(changes)
        self._applied |= changes
        moved = self._base.submodules & changes.keys()
        self._submodules = self._submodules - moved | {
            p for p in moved if changes[p] == self._base.entries[p]
        }
        if stamps := self._stamps:
            within: Changes = {path: None for module in moved for path in stamps.paths.at(module)}
            within |= {
                path: SUBMODULE for module in moved & self._submodules for path in self._all_below(module)
            }
            stamps.note_changes(within | {p: new for p, new in changes.items() if p not in self._submodules})
            # What was ignored a moment ago is nobody's change, and must be neither delivered nor undone.
            if any(map(_is_ignore_file, changes)):
                stamps.overlook_new(self._skip(stamps))

    def _add_worktree(self, prefix: str, files: Changes) -> None:
        if any(files.values()):
            self._placer.add_worktree(prefix, files)
            self._applied |= files
            if self._stamps:
                self._stamps.note_folder(prefix.rstrip("/"))

    def remove_worktree(self, name: str, remove: Callable[[Path], None]) -> None:
        prefix = folder_of(name)
        self._applied = outside(self._applied, prefix)
        if self._stamps:
            self._stamps.forget(prefix.rstrip("/"))
        disk.take_away(self.root, prefix.rstrip("/"), remove)

    def restore(self, changes: Changes) -> None:
        """Undoes what a command did to the files that count."""
        try:
            self._restore(changes)
        except PermissionError:
            disk.unlock(self.root)
            self._restore(changes)

    def _restore(self, changes: Changes) -> None:
        stamps = self.track()
        while True:
            touched, removed = stamps.compare(self._skip(stamps))
            paths = [
                path for path in (*removed, *touched) if self._submodules.isdisjoint([path, *parents(path)])
            ]
            # Only the old rules can tell the command's new files from those that were ignored.
            rules = [path for path in paths if _is_ignore_file(path)]
            first = [path for path in rules if path in stamps.known] or sorted(rules, key=len)[:1]
            undone = {path: self._base.entry(path, changes) for path in first or paths}
            if not first:
                stamps.accept(touched, removed)
            self._placer.place(undone)
            stamps.note_changes(undone)
            if not first:
                return

    def strays_at(self, places: Collection[str], changes: Changes) -> list[str]:
        """The files at, below or on the way to these paths that no checkpoint has."""
        links = {f"{folder_of(name)}.git" for name in self._worktrees if not self.links.is_changed(name)}
        return sorted(
            path
            for path in self._placer.files_at(places) - links
            if not self._base.entry(path, changes)
            and (self._submodules.isdisjoint(parents(path)) or not self._placer.is_as_checked_out(path))
        )

    @property
    def is_tracked(self) -> bool:
        return bool(self._stamps)

    def track(self) -> Stamps:
        """Notes how the files look, once, before a command whose changes count. The checks need none."""
        if not self._stamps:
            base = self._base
            tracked = [path for path, entry in ({**base.entries} | self._applied).items() if entry]
            tracked += (path for module in self._submodules for path in self._all_below(module, self._made))
            stamps = Stamps(self.root, tracked, len(tracked) + len(base.folders) if base.is_large else 0)
            stamps.accept(*stamps.compare(self._skip(stamps)))
            self._stamps = stamps
        return self._stamps

    def close(self) -> None:
        if self._stamps:
            self._stamps.close()

    def locate(self, path: str) -> str:
        """The path from the root, with links followed."""
        real = Path(os.path.realpath(self.root / path))
        if not real.is_relative_to(self.root):
            raise FileError(f"{path} is outside the workspace. Give a path from the workspace's root.")
        return real.relative_to(self.root).as_posix()

    def read(self, path: str) -> bytes | None:
        file = self.root / (located := self.locate(path))
        if not file.is_file():
            return None
        if file.stat().st_size > MAX_FILE_BYTES:
            raise FileError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MB.")
        return disk.content_below(self.root, located, MAX_FILE_BYTES)[1]

    def write(self, path: str, content: bytes, changes: Changes) -> Changes:
        stamps, path = self.track(), self.locate(path)
        file = self.root / path
        if any(is_unstorable(name) for name in path.split("/")):
            raise FileError(f"{path} belongs to git, and cannot be written.")
        if reason := self._why_not_kept(path):
            raise FileError(f"{_shown(path)} {reason}, so a change to it cannot be delivered.")
        if file.exists() and not file.is_file():
            raise FileError(f"{path} is not a plain file. Name a file.")
        file.parent.mkdir(parents=True, exist_ok=True)
        mode = disk.file_mode(file.stat().st_mode) if file.exists() else FILE
        disk.place(self.root, path, mode, content)
        if not self._base.entry(path, changes) and self._stays_behind(path, is_folder=False):
            return {}
        written: Changes = {path: self._base.source.store(mode, content)}
        stamps.note_changes(written)
        return written

    def paths(self, under: str) -> list[str]:
        under = self.locate(under)
        if not (self.root / under).is_dir():
            return [under] if (self.root / under).is_file() else []
        if under == ".":
            return self.track().paths.at("")
        if self._stays_behind(under, is_folder=True):
            return self._all_below(under)
        return [path for path in self.track().paths.at(under) if path != under]

    def scan(self, changes: Changes) -> tuple[Changes, list[str]]:
        """What a command changed, and a note on each change that cannot be kept."""
        try:
            return self.scan_as_it_is(changes)
        except PermissionError:
            disk.unlock(self.root)
            return self.scan_as_it_is(changes)

    def scan_as_it_is(
        self, changes: Changes, vet: Callable[[Changes], None] = lambda _: None
    ) -> tuple[Changes, list[str]]:
        """Safe while the command runs. If it raises, the next scan finds the same changes."""
        stamps = self.track()
        touched, removed = stamps.compare(self._skip(stamps))
        if sum(path not in stamps.known for path in touched) > MAX_FILES_PER_COMMAND:
            raise FileError(
                f"It made more than {MAX_FILES_PER_COMMAND:,} files that .gitignore does not list."
            )
        entries: Changes = {}
        notes = []
        for path in sorted([*touched, *removed]):
            if reason := self._why_not_kept(path):
                notes.append(f"{_shown(path)} {reason}")
            elif (entry := self._store(path) if path in touched else None) != self._base.entry(path, changes):
                entries[path] = entry
        vet(entries)
        stamps.accept(touched, removed)
        return entries, notes

    def _store(self, path: str) -> Entry:
        if (self.root / path).lstat().st_size > MAX_FILE_BYTES:
            raise FileError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MB, and not in .gitignore.")
        return self._base.source.store(*disk.content_below(self.root, path, MAX_FILE_BYTES))

    def _why_not_kept(self, path: str) -> str | None:
        if not self._submodules.isdisjoint([path, *parents(path)]):
            return "is in a submodule"
        return "has a name that is not UTF-8" if _NOT_UTF8.search(path) else None

    def _stays_behind(self, path: str, *, is_folder: bool) -> bool:
        is_made = not self._made.isdisjoint([path, *parents(path)])
        return is_made or self._ignore().path(path, is_folder=is_folder)

    def _skip(self, stamps: Stamps) -> disk.Skip:
        """Leaves the files that count: the tracked ones, and new ones that are not ignored."""
        ignore, tracked = self._ignore(), stamps.known
        ignored: set[str] = set()

        def skip(path: str, is_folder: bool) -> bool:
            if not is_folder and path in tracked:
                return False
            above, _, name = path.rpartition("/")
            if is_unstorable(name):
                return True
            if above not in ignored and path not in self._made and not ignore.name(path, is_folder=is_folder):
                return False
            ignored.add(path)
            return not (
                (is_folder and stamps.paths.has_folder(path)) or ignore.keeps(path, is_folder=is_folder)
            )

        return skip

    def _all_below(self, folder: str, but: Set[str] = frozenset()) -> list[str]:
        if (self.root / folder).is_symlink() or not (self.root / folder).is_dir():
            return []
        found = disk.walk(
            self.root, lambda path, _: path in but or is_unstorable(path.split("/")[-1]), folder
        )
        return sorted(path for path, _ in found)

    def _ignore(self) -> Ignore:
        def read(path: str) -> bytes | None:
            return None if (self.root / path).is_symlink() else self.read(path)

        return Ignore(read, self._kept, self._worktrees)


def _is_ignore_file(path: str) -> bool:
    return f"/{path}".endswith("/.gitignore")


def _shown(path: str) -> str:
    return _NOT_UTF8.sub("?", path)
