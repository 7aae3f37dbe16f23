"""The repository that workspaces come from, and that results go back to."""

import asyncio
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from runner.core import clock
from runner.core.batch import Batcher
from runner.core.errors import RunnerError
from runner.core.once import Once
from runner.git import excerpts, text
from runner.git.link import Link, Refs, Update
from runner.git.repository import SUBMODULE, Commit, Entry, Repository, mode_of, oid_of
from runner.git.worktree import check_out
from runner.workspace import disk
from runner.workspace.changes import Changes, folders_of
from runner.workspace.ignore import ALWAYS
from runner.workspace.paths import Paths

OUTLINE_LINES = 60
# From here on, walking or removing a copy takes longer than starting a command.
LARGE_FILES = 2000
BRANCHES = ("HEAD", "refs/heads/*")


class Source:
    def __init__(self, link: Link, scratch: Path, private: Repository) -> None:
        """Materials go into the private repository, so that no commit can hold one by a slip."""
        self.link = link
        self.private = private
        self.repository = link.repository
        self.scratch = scratch
        self._bases: Once[Base] = Once()
        self._commits = Batcher(self.repository.commit)
        self._pushes = Batcher(self._push_all)
        self._listings: Batcher[None, Refs] = Batcher(lambda askers: [link.refs(*BRANCHES)] * len(askers))

    async def base(self, revision: str) -> "Base":
        def load() -> Base:
            self.link.fetch({"base": revision})
            self.link.deepen(revision)
            return Base(self, revision, self.repository.all_entries(revision))

        return await self._bases.in_thread(revision, load)

    def read(self, entry: Entry) -> bytes:
        content = self.find(entry)
        return self.repository.read(oid_of(entry)) if content is None else content

    def find(self, entry: Entry) -> bytes | None:
        return self.find_all([entry]).get(entry)

    def find_all(self, entries: Iterable[Entry]) -> dict[Entry, bytes]:
        """Those that are here."""
        found: dict[Entry, bytes] = {}
        wanted = list(entries)
        for repository in (self.repository, self.private):
            contents = zip(wanted, repository.find_all([*map(oid_of, wanted)]), strict=True)
            found |= {entry: content for entry, content in contents if content is not None}
            wanted = [entry for entry in wanted if entry not in found]
        return found

    def store(self, mode: str, content: bytes) -> Entry:
        return f"{mode} {self.repository.write_blob(content)}"

    async def commit(self, commit: Commit) -> str:
        return await self._commits.submit(commit)

    async def refs(self) -> Refs:
        return await self._listings.submit(None)

    async def push(self, ref: str, update: Update) -> str | None:
        """Gives the reason if it failed."""
        return await self._pushes.submit((ref, update))

    def _push_all(self, updates: list[tuple[str, Update]]) -> list[str | None]:
        chosen = dict(updates)
        failed = self.link.push(chosen, atomic=False)
        return [
            failed.get(ref) if chosen[ref] == update else "Another run was first." for ref, update in updates
        ]


@dataclass
class Base:
    """A pinned revision, shared by every workspace that starts from it."""

    source: Source
    revision: str
    entries: Mapping[str, Entry]

    def __post_init__(self) -> None:
        self._checkout: Once[Path] = Once()
        self._history: Once[Path] = Once()

    @property
    def is_large(self) -> bool:
        return len(self.entries) >= LARGE_FILES

    @cached_property
    def paths(self) -> Paths:
        return Paths(self.entries)

    @cached_property
    def folders(self) -> set[str]:
        return folders_of(self.entries)

    @cached_property
    def submodules(self) -> set[str]:
        return {path for path, entry in self.entries.items() if mode_of(entry) == SUBMODULE}

    @cached_property
    def uses_lfs(self) -> bool:
        attributes = (
            entry
            for path, entry in self.entries.items()
            if path.endswith(".gitattributes") and path not in self.submodules
        )
        return any(b"filter=lfs" in self.source.read(entry) for entry in attributes)

    @cached_property
    def outline(self) -> list[str]:
        """Every file, or if there are many, what is at the top."""
        top = Counter("".join(path.partition("/")[:2]) for path in self.entries)
        summed = [f"{name} ({count:,} files)" if name.endswith("/") else name for name, count in top.items()]
        lines = list(self.entries) if len(self.entries) <= OUTLINE_LINES else summed
        more = [f"and {len(lines) - OUTLINE_LINES:,} more"] if lines[OUTLINE_LINES:] else []
        return [line.encode(errors="replace").decode() for line in lines[:OUTLINE_LINES]] + more

    def entry(self, path: str, changes: Changes) -> Entry | None:
        return changes[path] if path in changes else self.entries.get(path)

    def difference(self, changes: Changes) -> Changes:
        """Without the changes that were undone again."""
        return {path: entry for path, entry in sorted(changes.items()) if entry != self.entries.get(path)}

    async def diff(self, changes: Changes, *options: str) -> bytes:
        commit = await self.source.commit(Commit(self.revision, self.difference(changes), "", clock.now()))
        return await asyncio.to_thread(text.diff, self.source.repository, self.revision, commit, *options)

    async def checkout(self) -> Path:
        """A folder to copy from. Nothing may write to it."""
        return await self._checkout.in_thread(None, self._check_out)

    async def history(self) -> list[Path]:
        """What git needs in a copy of the checkout. It has nothing of other runs."""
        git_dir, source = (await self.checkout()).with_suffix(".git"), self.source.repository
        objects = await self._history.in_thread(
            None, lambda: excerpts.confine(source, git_dir, self.revision)
        )
        return [git_dir, objects]

    def _check_out(self) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.source.scratch)) / "files"
        try:
            check_out(self.source.link, self.revision, folder, uses_lfs=self.uses_lfs, excluded=ALWAYS)
        except RunnerError:
            disk.remove(folder.parent)
            raise
        return folder
