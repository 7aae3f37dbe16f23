"""Installs a workspace's dependencies once, and copies them wherever they are needed."""

import asyncio
import os
import shutil
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson

from runner.core.ids import digest
from runner.core.once import Once
from runner.spec.kinds import Workspace
from runner.workspace import disk
from runner.workspace.changes import matcher
from runner.workspace.source import Base

LOCK_FILES = [
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "npm-shrinkwrap.json", "package.json"),
    *(
        "*requirements*.txt",
        "**/requirements/*.txt",
        "constraints*.txt",
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
    ),
    *("go.mod", "go.sum", "Cargo.toml", "Gemfile", "composer.json", "pom.xml", "*.gradle", "*.gradle.kts"),
    *("Makefile", ".tool-versions", ".python-version", ".nvmrc"),
]
KEPT_UNUSED_SECONDS = 14 * 86400


class SetupCache:
    def __init__(self, cache: Path) -> None:
        self.path = cache / "setup"
        self.making: Once[None] = Once()

    def prune(self) -> None:
        for entry in self.path.glob("*"):
            with suppress(OSError):
                if entry.stat().st_mtime < time.time() - KEPT_UNUSED_SECONDS:
                    disk.remove(entry)


@dataclass(frozen=True)
class Setup:
    cache: SetupCache
    base: Base
    spec: Workspace
    mount_point: Callable[[Path], Path]
    run_commands: Callable[[Path], Awaitable[None]]

    async def install(self, folder: Path) -> set[str]:
        """Adds what set-up makes to a copy of the pinned revision, and gives the paths of those additions."""
        kept = self.cache.path / self._key(folder)
        await self.cache.making.get(kept, lambda: self._make(folder, kept))
        os.utime(kept)
        await asyncio.to_thread(disk.copy, kept / "files", folder)
        return set(orjson.loads((kept / "made.json").read_bytes()))

    def _key(self, folder: Path) -> str:
        is_lock_file = matcher(self.spec.lock_files or LOCK_FILES)
        words = {word.removeprefix("./") for command in self.spec.setup for word in command.split()}
        inputs = {ascii(p): entry for p, entry in self.base.entries.items() if is_lock_file(p) or p in words}
        machine = [str(self.mount_point(folder)), os.environ.get("PATH")]
        return digest([self.spec.model_dump(), inputs or self.base.revision, machine])[-32:]

    async def _make(self, folder: Path, kept: Path) -> None:
        if kept.exists():
            return
        await self.run_commands(folder)
        checkout = await self.base.checkout()
        await asyncio.to_thread(self._keep, checkout, folder, kept)

    def _keep(self, checkout: Path, folder: Path, kept: Path) -> None:
        self.cache.path.mkdir(exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=self.cache.path))
        (draft / "files").mkdir()
        made = _additions(checkout, folder)
        for path in made:
            (draft / "files" / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(folder / path, draft / "files" / path)
        (draft / "made.json").write_bytes(orjson.dumps(made))
        try:
            draft.rename(kept)
        except OSError:
            # Another process made the same set-up meanwhile.
            disk.remove(draft)
        # What set-up changed in tracked files is not kept, so this copy must not have it either.
        disk.remove(folder)
        disk.copy(checkout, folder)


def _additions(checkout: Path, folder: Path) -> list[str]:
    """The topmost paths that the folder has and the checkout lacks."""
    made = []

    def is_new(path: str, is_folder: bool) -> bool:
        if not os.path.lexists(checkout / path):
            made.append(path)
            return True
        return not is_folder or (checkout / path).is_symlink()

    list(disk.walk(folder, is_new))
    return made
