"""One agent's own copy of the workspace. It is put on disk only once something needs it there."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Set
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from runner.git import lfs
from runner.git.repository import EXECUTABLE, FILE, SUBMODULE, Entry, mode_of
from runner.workspace import disk
from runner.workspace.changes import MAX_FILE_BYTES, Changes, folders_of, outside, parents
from runner.workspace.errors import FileError
from runner.workspace.folder import Folder
from runner.workspace.ignore import Ignore
from runner.workspace.placing import placeable
from runner.workspace.repo import MAIN, WORKTREES, folder_of, worktree_of
from runner.workspace.scratch import Scratch
from runner.workspace.setup import Setup
from runner.workspace.source import Base

# Relative, UTF-8, with no empty, `.` or `..` part, and short enough for any file system.
_SIMPLE_PATH = re.compile(r"(?:(?!\.\.?(?:/|$))[^/\0\ud800-\udfff]{1,63}(?:/(?!$)|$)){1,12}")


@dataclass
class Loan:
    root: Path
    not_kept: list[str] = field(default_factory=list)  # known once the folder is back


class Copy:
    def __init__(
        self, base: Base, changes: Changes, scratch: Scratch, setup: Setup | None, kept: Callable[[str], bool]
    ) -> None:
        """A path of a worktree's among the changes, even as a removal, says that there is that worktree."""
        self.base = base
        self._changes = placeable(base, {}, changes)
        named = {worktree_of(path)[0] for path in changes} - {MAIN}
        self._worktrees: Set[str] = {name for name in named if not base.paths.at(f"{WORKTREES}/{name}")}
        self._folders = folders_of(changes)
        self._fresh: Changes = {}
        self._scratch = scratch
        self._setup = setup
        self._kept = kept
        self._ignore = Ignore(self._stored, kept, self._worktrees)
        self._root: Path | None = None
        self._folder: Folder | None = None
        self._building = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, halt: type[BaseException] | None, *_: object) -> None:
        # After a cancellation a thread may still be writing there; the folder then stays until the end.
        if self._root and halt is not asyncio.CancelledError:
            if self._folder and self._folder.links.shown:
                self._scratch.discard(self._folder.links.git_dir.path)
            if self.base.is_large:
                self._scratch.set_aside(self._root)
                if self._folder:
                    await asyncio.to_thread(self._folder.close)
            else:
                self._scratch.discard(self._root)

    @property
    def changes(self) -> Changes:
        return dict(self._changes)

    def entry(self, path: str) -> Entry | None:
        return self.base.entry(path, self._changes)

    def take_changes(self) -> Changes:
        """What changed since the last call."""
        fresh, self._fresh = self._fresh, {}
        return fresh

    def ignores(self, path: str) -> bool:
        """Whether a new file there, or below it, would stay behind."""
        return path != "." and (self._ignore.path(path) or self._ignore.path(path, is_folder=True))

    async def locate(self, path: str) -> str:
        """The path from the root, with links followed."""
        if self._needs_no_disk(path):
            return path
        folder = await self.folder()
        with _explained(path):
            return folder.locate(path)

    async def read(self, path: str) -> bytes | None:
        if self._needs_no_disk(path):
            content = self._stored(path)
            if content is None or not (content.startswith(lfs.POINTER) or len(content) > MAX_FILE_BYTES):
                return content
        folder = await self.folder()
        with _explained(path):
            return folder.read(path)

    async def write(self, path: str, content: bytes) -> None:
        if self._needs_no_disk(path) and self._would_travel(path):
            mode = mode_of(self.base.entry(path, self._changes) or FILE)
            self._record({path: self.base.source.store(mode, content)})
        else:
            folder = await self._tracked()
            with _explained(path):
                self._record(folder.write(path, content, self._changes))

    async def place(self, changes: Changes, worktrees: Set[str]) -> None:
        """Takes over changes that the journal has already. Any worktree that is not named goes, whole."""
        for name in self._worktrees - worktrees:
            self._changes = outside(self._changes, folder_of(name))
            self._folders = folders_of(self._changes)
            if self._folder:
                await asyncio.to_thread(self._folder.remove_worktree, name, self._scratch.take_out)
        changes, self._worktrees = placeable(self.base, self._changes, changes), worktrees
        self._note(changes)
        self._ignore = Ignore(self._stored, self._kept, worktrees)
        if self._folder:
            await asyncio.to_thread(self._folder.place, changes, worktrees)

    async def endangered(self, changes: Changes, cleared: Collection[str] = ()) -> list[str]:
        """The files that no checkpoint has, and that would go for these changes, or with these worktrees."""
        if not (self._root or self._setup):
            return []
        places = [f"{WORKTREES}/{name}" for name in cleared]
        places += (path for path in placeable(self.base, self._changes, changes) if not self._is_file(path))
        return (
            await asyncio.to_thread((await self.folder()).strays_at, places, self._changes) if places else []
        )

    def is_unlinked(self, worktree: str) -> bool:
        """Whether a command has changed its `.git`."""
        return bool(self._folder and worktree in self._worktrees and self._folder.links.is_changed(worktree))

    async def paths(self, under: str) -> list[str]:
        """Those of a worktree only if they are asked for."""
        found = await self._paths(under)
        if self._worktrees and await self.locate(under) == ".":
            folders = tuple(map(folder_of, self._worktrees))
            return [path for path in found if not path.startswith(folders)]
        return found

    async def _paths(self, under: str) -> list[str]:
        if self._needs_no_disk(under) and not self.base.submodules:
            prefix = "" if under == "." else f"{under}/"
            changed = (path for path in self._changes if f"{path}/".startswith(prefix))
            unchanged = (path for path in self.base.paths.at(prefix[:-1]) if path not in self._changes)
            return sorted([*unchanged, *filter(self._changes.get, changed)])
        folder = await self._tracked()
        with _explained(under):
            return folder.paths(under)

    @asynccontextmanager
    async def tried(self) -> AsyncIterator[Path]:
        """The folder, for a command whose changes are undone, however it ends."""
        folder = await self._tracked()
        await asyncio.sleep(max(0, folder.track().settled_at - time.monotonic()))
        try:
            yield folder.root
        finally:
            await asyncio.to_thread(folder.restore, self._changes)

    @asynccontextmanager
    async def lent(self, vet: Callable[[Changes], None] = lambda _: None) -> AsyncIterator[Loan]:
        """The folder, for a command. Past a limit or `vet`, its changes are undone and FileError says why."""
        folder = await self._tracked()
        await asyncio.sleep(max(0, folder.track().settled_at - time.monotonic()))
        yield (loan := Loan(folder.root))
        try:
            with _explained("A file"):
                changes, loan.not_kept = await asyncio.to_thread(folder.scan, self._changes)
            vet(changes)
            self._record(changes)
        except FileError:
            self._folder = None
            await asyncio.to_thread(folder.close)
            await self.folder()
            raise

    async def catch_up(self, vet: Callable[[Changes], None]) -> None:
        """Within `lent`, while the command still runs. After a FileError, the end of the loan undoes."""
        folder = await self._tracked()
        with suppress(OSError):  # the command got in the way, so a later scan will have to do
            self._record((await asyncio.to_thread(folder.scan_as_it_is, self._changes, vet))[0])
        await asyncio.sleep(max(0, folder.track().settled_at - time.monotonic()))

    async def view(self) -> Path:
        """A folder with these files, only to read. Until something changes, all copies share one."""
        is_pristine = not (self._changes or self._root or self._setup)
        return await self.base.checkout() if is_pristine else (await self.folder()).root

    async def folder(self) -> Folder:
        """What a command changes there is noticed only through `lent`."""
        async with self._building:
            if self._folder is None:
                checkout = await self.base.checkout()
                root = self._root = self._root or self._scratch.take()
                await asyncio.to_thread(disk.remove, root)
                await asyncio.to_thread(disk.copy_checkout, checkout, root, is_large=self.base.is_large)
                made = await self._setup.install(root) if self._setup else set()
                folder = Folder(root, self.base, checkout, made, self._kept)
                await asyncio.to_thread(folder.place, self.base.difference(self._changes), self._worktrees)
                self._folder = folder
        return self._folder

    async def _tracked(self) -> Folder:
        folder = await self.folder()
        async with self._building:
            if not folder.is_tracked:
                await asyncio.to_thread(folder.track)
        return folder

    def _needs_no_disk(self, path: str) -> bool:
        """Whether the entries alone show what is there: a plain file, a folder or nothing."""
        if self._root or self._setup or not (path == "." or _SIMPLE_PATH.fullmatch(path)):
            return False
        if entry := self.base.entry(path, self._changes):
            return mode_of(entry) in (FILE, EXECUTABLE)
        return path != ".git" and not any(self.base.entry(up, self._changes) for up in parents(path))

    def _is_file(self, path: str) -> bool:
        return mode_of(self.entry(path) or SUBMODULE) != SUBMODULE

    def _would_travel(self, path: str) -> bool:
        is_folder = path == "." or path in self.base.folders or path in self._folders
        return bool(self.base.entry(path, self._changes)) or not (is_folder or self._ignore.path(path))

    def _stored(self, path: str) -> bytes | None:
        entry = self.base.entry(path, self._changes)
        return self.base.source.read(entry) if entry and mode_of(entry) in (FILE, EXECUTABLE) else None

    def _record(self, changes: Changes) -> None:
        self._fresh |= changes
        self._note(changes)

    def _note(self, changes: Changes) -> None:
        self._changes |= changes
        self._folders |= folders_of(changes)
        if any(path.endswith(".gitignore") for path in changes):
            self._ignore = Ignore(self._stored, self._kept, self._worktrees)


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except (NotADirectoryError, FileExistsError) as error:
        raise FileError(f"{path}: one of the folders above it is a file.") from error
    except OSError as error:
        raise FileError(f"{path}: {error.strerror}.") from error
    except ValueError as error:
        raise FileError(f"{path!r} is not a valid path.") from error
