"""Installs a workspace's dependencies once, and copies them wherever they are needed."""

import asyncio
import os
import re
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runner.core.ids import digest, nonce
from runner.core.secrets import SHORTEST_SECRET
from runner.sandbox.command import Sandbox
from runner.spec.kinds import Workspace
from runner.spec.kinds.secret import secrets_in
from runner.workspace import disk, products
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


def input_matcher(spec: Workspace) -> Callable[[str], bool]:
    """Matches the lock files, and the files that the commands name."""
    is_lock_file = matcher(spec.lock_files or LOCK_FILES)
    named = {word.removeprefix("./") for word in re.split(r"""[\s;&|<>()='"]+""", " ".join(spec.setup))}
    return lambda path: path in named or is_lock_file(path)


class SetupCache:
    def __init__(self, cache: Path) -> None:
        self.path = cache / "setup"
        self.making: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    def prune(self) -> None:
        for entry in self.path.glob("*"):
            with suppress(OSError):
                if entry.stat().st_mtime < time.time() - KEPT_UNUSED_SECONDS:
                    # Renamed first, so that nobody finds half of it.
                    disk.remove(entry.rename(self.path / nonce()))


@dataclass(frozen=True)
class Setup:
    cache: SetupCache
    base: Base
    spec: Workspace
    sandbox: Sandbox
    run_commands: Callable[[Path], Awaitable[None]]

    async def install(self, folder: Path) -> set[str]:
        """Adds what set-up makes to a copy of the pinned revision, and gives the paths of those additions."""
        kept = self.cache.path / await asyncio.to_thread(self._key, folder)
        async with self.cache.making[kept]:
            if not kept.exists():
                await self.run_commands(folder)
                await asyncio.to_thread(self._keep, await self.base.checkout(), folder, kept)
        return await asyncio.to_thread(products.install, kept, folder)

    def _key(self, folder: Path) -> str:
        is_input, modules = input_matcher(self.spec), self.base.submodules
        inputs = {ascii(p): entry for p, entry in self.base.entries.items() if p in modules or is_input(p)}
        seen_at = self.sandbox.mount_point(folder)
        tools = image.id if (image := self.sandbox.image) else os.environ.get("PATH")
        machine = [len(bytes(folder)) if seen_at == folder else str(seen_at), tools]
        return digest([self.spec.model_dump(), inputs or self.base.revision, machine])[-32:]

    def _keep(self, checkout: Path, folder: Path, kept: Path) -> None:
        values = (each.value.strip() for each in secrets_in(self.spec.setup_env))
        secrets = [value for value in values if len(value) >= SHORTEST_SECRET]
        products.keep(checkout, folder, self.sandbox.mount_point(folder), secrets, kept)
        # What set-up changed in tracked files is not kept, so this copy must not have it either.
        disk.remove(folder)
        disk.copy(checkout, folder)
