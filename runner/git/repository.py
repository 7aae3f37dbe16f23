"""A bare repository of the runner's own: reads objects, and writes them without an index or a work tree."""

import hashlib
import os
import re
import subprocess
import sys
import threading
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, NewType

from runner.core.locks import lock, share
from runner.git.process import Git, GitError

Author = NewType("Author", str)  # "Name <address>"
RUNNER = Author("runner <runner@localhost>")

FILE, EXECUTABLE, LINK, SUBMODULE, FOLDER = "100644", "100755", "120000", "160000", "40000"
BIG_FILE = "8m"  # above this, the search for a delta costs far more time and memory than it saves
NAMES_AT_ONCE = 50  # fit into the smallest pipe, so that asking never waits for reading
_AS_PATH = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()

Entry = str  # "<mode> <object id>", as git lists it


def mode_of(entry: Entry) -> str:
    return entry.partition(" ")[0]


def is_file(entry: Entry | None) -> bool:
    """And no link, folder or submodule."""
    return bool(entry and entry.startswith("100"))


def oid_of(entry: Entry) -> str:
    return entry.partition(" ")[2]


@dataclass(frozen=True)
class Commit:
    parent: str | None
    files: Mapping[str, bytes | Entry | None]  # new content, an object that is here already, or a removal
    message: str
    time: datetime
    author: Author = RUNNER
    merged: str | None = None  # a second parent


class Repository:
    def __init__(self, path: Path, object_format: str) -> None:
        self.path = path
        self.git = Git.isolated(path)
        self.object_format = object_format
        self._tree_row = re.compile(rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % hashlib.new(object_format).digest_size)
        self._reader: subprocess.Popen[bytes] | None = None
        self._reading = threading.Lock()
        self._last_listed: tuple[str, dict[str, Entry]] = "", {}  # a server is asked for one again and again
        self.when_unused: Callable[[], None] | None = None  # done on closing, if nobody else has it open
        with self.locked():
            self._use = share(path.with_suffix(".use.lock"))
            self.is_new = not (path / "objects").exists()
            if self.is_new:
                self.create()

    def create(self) -> None:
        self.path.mkdir(exist_ok=True)
        self.git.run("init", "--bare", "--template=", f"--object-format={self.object_format}")

    def locked(self) -> BinaryIO:
        """Keeps out other threads and processes, for commands that git lets only one run at a time."""
        return lock(self.path.with_suffix(".lock"))

    def find(self, name: str) -> bytes | None:
        """An object's content, or None if it is not here. Nothing is fetched."""
        return self.find_all([name])[0]

    def find_all(self, names: Sequence[str]) -> list[bytes | None]:
        found: list[bytes | None] = []
        if not names:
            return found
        with self._reading:
            reader = self._reader = self._reader or self.git.start("cat-file", "--batch")
            assert reader.stdin and reader.stdout
            for start in range(0, len(names), NAMES_AT_ONCE):
                asked = names[start : start + NAMES_AT_ONCE]
                reader.stdin.write("".join(f"{name}\n" for name in asked).encode())
                reader.stdin.flush()
                for name in asked:
                    if not (header := reader.stdout.readline().split()):
                        raise self._damaged(name)
                    is_missing = header[-1] == b"missing"
                    found.append(None if is_missing else reader.stdout.read(int(header[-1])))
                    reader.stdout.read(not is_missing)
        return found

    def read(self, name: str) -> bytes:
        content = self.find(name)
        if content is None:
            raise self._damaged(name)
        return content

    def entries(self, tree: str, content: bytes | None = None) -> dict[str, Entry]:
        """`content` is the tree's, if it has been read."""
        rows = self._tree_row.findall(self.read(tree) if content is None else content)
        return {name.decode(*_AS_PATH): f"{mode.decode()} {oid.hex()}" for mode, name, oid in rows}

    def all_entries(self, tree: str) -> dict[str, Entry]:
        """Every file below the tree or commit with this id, by path. Nobody may change it."""
        last, entries = self._last_listed
        if tree != last:
            rows = re.findall(r"(\d+) \w+ (\w+)\t([^\0]+)\0", self.git.text("ls-tree", "-rz", tree))
            self._last_listed = tree, (entries := {path: f"{mode} {oid}" for mode, oid, path in rows})
        return entries

    def commit_time(self, commit: str) -> datetime:
        seconds = re.findall(rb"^committer .* (\d+) \S+$", self.read(commit), re.MULTILINE)[0]
        return datetime.fromtimestamp(int(seconds), UTC)

    def blob_id(self, content: bytes) -> str:
        return hashlib.new(self.object_format, _as_object(b"blob", content)).hexdigest()

    def write_blob(self, content: bytes) -> str:
        return self.write(b"blob", content)

    def write_tree(self, entries: Mapping[str, Entry]) -> str:
        def order(name: str) -> bytes:
            return os.fsencode(name) + b"/" * (mode_of(entries[name]) == FOLDER)

        rows = ((name, *entries[name].split()) for name in sorted(entries, key=order))
        return self.write(
            b"tree",
            b"".join(os.fsencode(f"{mode} {name}\0") + bytes.fromhex(oid) for name, mode, oid in rows),
        )

    def write(self, kind: bytes, content: bytes) -> str:
        """Written here rather than by git, since a process for each step would cost more than the step."""
        stored = _as_object(kind, content)
        oid = hashlib.new(self.object_format, stored).hexdigest()
        folder = f"{self.path}/objects/{oid[:2]}"
        draft = Path(f"{folder}/tmp_obj_{os.getpid()}_{threading.get_ident()}")
        packed = zlib.compress(stored, 1)
        try:
            draft.write_bytes(packed)
        except FileNotFoundError:
            draft.parent.mkdir(exist_ok=True)
            draft.write_bytes(packed)
        draft.replace(f"{folder}/{oid[2:]}")
        return oid

    def commit(self, commits: Sequence[Commit]) -> list[str]:
        """Writes any number of commits with one process, and moves no ref."""
        stream = (part for commit in commits for line in _import_commands(commit) for part in (line, b"\n"))
        options = ("--quiet", f"--big-file-threshold={BIG_FILE}")
        return self.git.run("fast-import", *options, stdin=stream).decode().split()

    def close(self) -> None:
        with self._reading:
            if self._reader:
                self._reader.communicate()
                self._reader = None
        self._use.close()
        if self.when_unused:
            with suppress(BlockingIOError), lock(self.path.with_suffix(".use.lock"), wait=False):
                self.when_unused()
                self.when_unused = None

    def _damaged(self, name: str) -> GitError:
        return GitError(f"The cache lacks the object {name}.", f"Delete {self.path.parent} and try again.")


def _as_object(kind: bytes, content: bytes) -> bytes:
    return b"%b %d\0%b" % (kind, len(content), content)


def _import_commands(commit: Commit) -> list[bytes]:
    message = commit.message.replace("\0", "").encode()
    lines = [
        b"commit refs/scratch\nmark :1",
        f"committer {commit.author} {commit.time.timestamp():.0f} +0000".encode(),
        b"data %d\n%b" % (len(message), message),
    ]
    if commit.parent:
        lines.append(f"from {commit.parent}".encode())
    if commit.merged:
        lines.append(f"merge {commit.merged}".encode())
    # Removals come first, so that a file can take the place of a folder and the other way round.
    for path, content in sorted(commit.files.items(), key=lambda item: item[1] is not None):
        quoted = os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
        if content is None:
            lines.append(b'D "%b"' % quoted)
        elif isinstance(content, bytes):
            lines += [b'M 100644 inline "%b"\ndata %d' % (quoted, len(content)), content]
        else:
            lines.append(b'M %b "%b"' % (content.encode(), quoted))
    return [*lines, b"\nget-mark :1\nreset refs/scratch\n"]
