"""Git's objects in memory, each named by its content."""

from dataclasses import dataclass
from datetime import datetime
from hashlib import sha1


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A commit."""

    id: str
    parent: "Snapshot | None"
    files: dict[str, str]  # blob ids, by path
    message: str
    time: datetime
    author: str

    def history(self):
        commit = self
        while commit:
            yield commit
            commit = commit.parent

    def changes(self):
        """The paths that differ from its parent's."""
        before = self.parent.files if self.parent else {}
        return sorted({path for path, _ in self.files.items() ^ before.items()})


def blob_id(content):
    return sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


class Objects:
    """All that anyone has made. Each repository knows which of them it has."""

    def __init__(self):
        self.blobs, self.commits = {}, {}

    def add_blob(self, content):
        self.blobs[oid := blob_id(content)] = content
        return oid

    def add_commit(self, parent, changes, message, time, author):
        """`changes` holds contents, blob ids, and None for a removal."""
        parent = self.commits[parent] if parent else None
        oids = {path: self.add_blob(new) if isinstance(new, bytes) else new for path, new in changes.items()}
        files = {path: oid for path, oid in ((parent.files if parent else {}) | oids).items() if oid}
        # To the second, as in git, so that two processes can make the very same commit.
        time = time.replace(microsecond=0)
        identity = (parent and parent.id, sorted(files.items()), message, time.isoformat(), author)
        id = sha1(repr(identity).encode()).hexdigest()
        return self.commits.setdefault(id, Snapshot(id, parent, files, message, time, author))

    def read(self, commit, path):
        return self.blobs.get(commit.files.get(path)) if commit else None
