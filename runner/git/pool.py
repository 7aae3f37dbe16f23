"""The objects of several repositories, read as one. Each may be shallow or partial, and none is changed."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from runner.git.link import Link
from runner.git.process import GitError
from runner.git.repository import Entry, Repository


class NotHere(GitError):
    """This machine has no copy of an object."""


@dataclass(frozen=True, slots=True)
class Change:
    commit: str
    path: str
    old: str | None
    new: str | None


class Pool(Repository):
    def __init__(self, path: Path, object_format: str, lenders: Iterable[Path]) -> None:
        """The lenders are `objects` folders."""
        super().__init__(path, object_format)
        quoted = (re.sub(r'["\\]', r"\\\g<0>", str(folder)) for folder in lenders)
        borrowed = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(f'"{each}"' for each in quoted)}
        # A lender's commit graph names commits that only its remote has.
        config = [*self.git.config, ("core.commitGraph", "false")]
        self.git = replace(self.git, env=self.git.env | borrowed, config=config)

    def read(self, name: str) -> bytes:
        content = self.find(name)
        if content is None:
            raise NotHere(f"This machine lacks the object {name}.")
        return content

    def all_entries(self, tree: str) -> dict[str, Entry]:
        with _needing_folders():
            return super().all_entries(tree)

    def has(self, commit: str) -> bool:
        return self.find(commit) is not None and self.find(f"{commit}^{{tree}}") is not None

    def parents(self, commit: str) -> list[str]:
        headers = self.read(commit).partition(b"\n\n")[0]
        return [parent.decode() for parent in re.findall(rb"^parent (\w+)$", headers, re.MULTILINE)]

    def line(self, commit: str | None) -> Iterator[str]:
        """The commit and its first parents, newest first, as far as they are here."""
        while commit and self.has(commit):
            yield commit
            commit = next(iter(self.parents(commit)), None)

    def changes(self, line: Sequence[str], *folders: str) -> Iterator[Change]:
        """The files in those folders that a line's commits added, changed or removed."""
        pairs = "".join(f"{commit} {parent}\n" for commit, parent in pairwise(line))
        options = ("--stdin", "-r", "-z", "--no-renames")
        with _needing_folders():
            listed = self.git.run("diff-tree", *options, "--", *folders, stdin=pairs.encode())
        commit = ""
        for row in re.finditer(rb"(?:(\w+)\0)?:\d+ \d+ (\w+) (\w+) (\w)\0([^\0]+)\0", listed):
            commit = row[1].decode() if row[1] else commit
            new = None if row[4] == b"D" else row[3].decode()
            old = None if row[4] == b"A" else row[2].decode()
            yield Change(commit, row[5].decode(errors="replace"), old, new)


class Unplugged(Link):
    """Lets a Tree read from a pool, and never fetches a file."""

    def blobs(self, oids: Collection[str], *, alone: bool = False) -> dict[str, bytes]:
        return {oid: self.repository.read(oid) for oid in oids}


@contextmanager
def _needing_folders() -> Iterator[None]:
    """A cache fetches the state's folders only as it needs them."""
    try:
        yield
    except GitError as error:
        if re.search("(could not|unable to) read", error.cause, re.IGNORECASE):
            raise NotHere("This machine lacks a folder of the state.") from error
        raise
