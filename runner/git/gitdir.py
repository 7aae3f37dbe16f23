"""A git directory for commands to read, with heads, indexes and stashes of its own."""

import os
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from runner.git import excerpts
from runner.git.merging import SIDES
from runner.git.objects import Objects
from runner.git.process import Git
from runner.git.repository import RUNNER, SUBMODULE, Entry, mode_of, oid_of

# Its hints name commands that cannot work in a read-only directory.
_QUIET = "[advice]\n\tstatusHints = false\n"


@dataclass(frozen=True)
class Index:
    tree: str
    conflicts: Mapping[str, Mapping[str, Entry]]  # by path, and then by side


@dataclass
class GitDir:
    path: Path
    model: Path  # the git directory of a checkout
    revision: str  # that checkout's
    submodules: Collection[str]
    _indexes: dict[str, Index] = field(default_factory=dict)
    _held: set[str] = field(default_factory=set)

    def of(self, worktree: str) -> Path:
        return self.path / "worktrees" / worktree if worktree else self.path

    def write_shared(self, objects: Objects, stashes: Sequence[str], excluded: str) -> None:
        """The stashes come newest first."""
        if not self.path.exists():
            own = ("index", "HEAD", "logs", "modules", "lfs", "hooks", "objects")
            shutil.copytree(self.model, self.path, ignore=lambda at, _: own if at == str(self.model) else ())
            excerpts.borrow(self.path, self.model / "objects")
            for name, text in (("config", _QUIET), ("info/exclude", f"/{excluded}\n")):
                with (self.path / name).open("a") as file:
                    file.write(text)
        self._hold(objects, stashes)
        shallow = objects.repository.path / "shallow"
        _write(self.path / "shallow", shallow.read_text() if shallow.exists() else "")
        _write(self.path / "refs/stash", "".join(f"{oid}\n" for oid in stashes[:1]))
        log, previous = "", "0" * len(self.revision)
        for stash in map(objects.revision, reversed(stashes)):
            seconds = int(stash.time.timestamp()) or 1  # git takes a line with no time for damaged
            log += f"{previous} {stash.id} {RUNNER} {seconds} +0000\t{stash.subject}\n"
            previous = stash.id
        _write(self.path / "logs/refs/stash", log)

    def write_own(
        self, objects: Objects, worktree: str, heads: Mapping[str, str | None], index: Index
    ) -> None:
        """`heads` are HEAD and its like."""
        sides = (entry for each in index.conflicts.values() for entry in each.values())
        blobs = (oid_of(entry) for entry in sides if mode_of(entry) != SUBMODULE)
        self._hold(objects, [*filter(None, heads.values()), index.tree, *blobs])
        folder = self.of(worktree)
        _write(folder / "commondir", "../..\n" if worktree else "")
        for name, oid in heads.items():
            _write(folder / name, f"{oid}\n" if oid else "")
        if self._indexes.pop(worktree, None) != index:
            self._write_index(objects, worktree, index)
        self._indexes[worktree] = index

    def _hold(self, objects: Objects, wanted: Collection[str]) -> None:
        self._held |= {self.revision, objects.tree(self.revision)}
        if new := set(wanted) - self._held:
            excerpts.pack(objects.repository, self.path / "objects", new, self._held)
            self._held |= new

    def _write_index(self, objects: Objects, worktree: str, index: Index) -> None:
        """From the model's, so that git need read only the files that differ from the checkout."""
        changes = objects.changes(objects.tree(self.revision), index.tree) | dict.fromkeys(index.conflicts)
        folder, absent = self.of(worktree), f"0 {'0' * len(self.revision)}"
        rows = [f"{absent} 0\t{path}" for path, entry in changes.items() if not entry]
        rows += (f"{entry} 0\t{path}" for path, entry in changes.items() if entry)
        for path, sides in index.conflicts.items():
            rows += (f"{entry} {SIDES.index(side) + 1}\t{path}" for side, entry in sides.items())
        shutil.copyfile(model := self.model / "index", folder / "index")
        git = Git.sealed(folder)
        if rows:
            git.run("update-index", "-z", "--index-info", stdin=_listed(rows))
        # No folder follows a submodule that moves, and a worktree has none.
        modules = [path for path, entry in changes.items() if entry and mode_of(entry) == SUBMODULE]
        if modules := modules + [path for path in self.submodules if worktree and path not in changes]:
            git.run("update-index", "--assume-unchanged", "-z", "--stdin", stdin=_listed(modules))
        # Git doubts what an index says of files that are as young as itself.
        shutil.copystat(model, folder / "index")


def pointer(git_dir: Path) -> bytes:
    """The content of a `.git` file."""
    return os.fsencode(f"gitdir: {git_dir}\n")


def _write(file: Path, text: str) -> None:
    """No text, no file."""
    if text:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
    else:
        file.unlink(missing_ok=True)


def _listed(rows: Sequence[str]) -> bytes:
    return os.fsencode("".join(f"{row}\0" for row in rows))
