"""Trees and commits as values. Work on them costs what differs, and starts no process."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

from runner.git.process import Git
from runner.git.repository import FOLDER, RUNNER, Entry, Repository, mode_of, oid_of

Difference = tuple[str, Entry | None, Entry | None]  # a path, with its old and its new entry


@dataclass(frozen=True)
class Revision:
    """A commit. Its author and message stay bytes, so that a copy of it keeps them exactly."""

    id: str
    tree: str
    parents: list[str]
    author: bytes  # with the time
    encoding: bytes | None
    message: bytes

    @property
    def text(self) -> str:
        return self._decoded(self.message)

    @property
    def subject(self) -> str:
        return self.text.strip().partition("\n")[0]

    @property
    def author_name(self) -> str:
        return self._decoded(self.author.partition(b" <")[0])

    @property
    def time(self) -> datetime:
        seconds = re.search(rb"> (\d{1,11}) ", self.author)
        return datetime.fromtimestamp(int(seconds[1]) if seconds else 0, UTC)

    def _decoded(self, text: bytes) -> str:
        with suppress(LookupError, ValueError):
            text = text.decode((self.encoding or b"utf-8").decode()).encode()
        return text.decode(errors="replace")


class Objects:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.git = Git.sealed(repository.path)
        self.empty = repository.write_tree({})
        self.revision = cache(self._revision)
        self._entries = cache(repository.entries)

    def is_commit(self, oid: str) -> bool:
        """And not a tag of one, or the start of a longer id."""
        content = self.repository.find(f"{oid}^{{commit}}") if len(oid) == len(self.empty) else None
        return content is not None and content == self.repository.find(oid)

    def tree(self, commit: str) -> str:
        return self.revision(commit).tree

    def tree_before(self, commit: Revision) -> str:
        return self.tree(commit.parents[0]) if commit.parents else self.empty

    def content(self, entry: Entry | None) -> bytes:
        return self.repository.read(oid_of(entry)) if entry else b""

    def entry(self, tree: str, path: str) -> Entry | None:
        """Of a file; None for a folder."""
        folder, _, name = path.rpartition("/")
        return _file(self.listing(tree, folder).get(name))

    def listing(self, tree: str, folder: str) -> Mapping[str, Entry]:
        entries = self._entries(tree)
        for name in filter(None, folder.split("/")):
            entries = self._entries(self._folder(entries.get(name)))
        return entries

    def changes(self, old: str, new: str) -> dict[str, Entry | None]:
        """The files that make the one tree into the other."""
        files = ((path, _file(before), _file(after)) for path, before, after in self.differences(old, new))
        return {path: after for path, before, after in files if before != after}

    def differences(self, old: str, new: str, above: str = "") -> Iterator[Difference]:
        """Of folders too."""
        if old == new:
            return
        before, after = self._entries(old), self._entries(new)
        for name in sorted({name for name, _ in before.items() ^ after.items()}):
            pair = before.get(name), after.get(name)
            yield above + name, *pair
            yield from self.differences(self._folder(pair[0]), self._folder(pair[1]), f"{above}{name}/")

    def edited(self, tree: str, changes: Mapping[str, Entry | None]) -> str:
        """A new file replaces a folder in its way, and the other way round."""
        if not changes:
            return tree
        entries: dict[str, Entry | None] = dict(self._entries(tree))
        below: defaultdict[str, dict[str, Entry | None]] = defaultdict(dict)
        for path, entry in changes.items():
            name, _, rest = path.partition("/")
            if rest:
                below[name][rest] = entry
            elif entry or _file(entries.get(name)):
                entries[name] = entry
        for name, inner in below.items():
            if (folder := self.edited(self._folder(entries.get(name)), inner)) != self.empty:
                entries[name] = f"{FOLDER} {folder}"
            else:
                entries[name] = _file(entries.get(name))
        return self.repository.write_tree({name: entry for name, entry in entries.items() if entry})

    def commit(
        self, tree: str, parents: Sequence[str], message: bytes, time: int, of: Revision | None
    ) -> str:
        """By the runner, for the author of the commit that it is a copy `of`."""
        committer = f"{RUNNER} {time} +0000".encode()
        header = [f"tree {tree}".encode(), *(f"parent {each}".encode() for each in parents)]
        header += [b"author " + (of.author if of else committer), b"committer " + committer]
        header += [b"encoding " + of.encoding] if of and of.encoding else []
        return self.repository.write(b"commit", b"\n".join([*header, b"", message]))

    def _folder(self, entry: Entry | None) -> str:
        return oid_of(entry) if entry and is_folder(entry) else self.empty

    def _revision(self, oid: str) -> Revision:
        header, _, message = self.repository.read(oid).partition(b"\n\n")
        rows = [line.partition(b" ")[::2] for line in header.split(b"\n")]
        fields, parents = dict(reversed(rows)), [value.decode() for name, value in rows if name == b"parent"]
        tree, author = fields[b"tree"].decode(), fields.get(b"author", b"")
        return Revision(oid, tree, parents, author, fields.get(b"encoding"), message)


def is_folder(entry: Entry) -> bool:
    """Some old tools wrote its mode with a zero in front."""
    return mode_of(entry).lstrip("0") == FOLDER


def _file(entry: Entry | None) -> Entry | None:
    return None if entry and is_folder(entry) else entry
