"""Stand-ins for `runner.git`. A repository has only the objects that it made or fetched."""

import threading
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import PurePath

from runner.git.history import Landing
from runner.git.link import Refs
from runner.git.process import GitError
from runner.git.remote import Remote
from runner.git.repository import FILE, FOLDER, oid_of
from tests.simulation.objects import blob_id
from tests.simulation.record import MAIN, STATE
from tests.simulation.remote import URL

HUNG_UP = "the remote end hung up unexpectedly"


class Checkout:
    object_format, has_remote, user = "sha1", True, "Operator"
    origin = Remote(URL, URL, [])

    def __init__(self, inside):
        self.root = inside

    def uncommitted(self, *folders):
        return []

    def unpushed(self, revision, *folders):
        return []


class Clone:
    """The checkout has never fetched the state."""

    state = None

    def __init__(self, checkout, *, tracks_state):
        pass


class Repository:
    when_unused = None

    blob_id = staticmethod(blob_id)

    def __init__(self, world, path, object_format):
        self.path, self.object_format = PurePath(str(path)), object_format
        self.has = world.kernel.process.cache.repositories.setdefault(path.name, set())
        self._world, self._objects = world, world.record.objects

    def snapshot(self, commit):
        self._need(commit)
        return self._objects.commits[commit]

    def find(self, oid):
        return self.read(oid) if oid in self.has else None

    def find_all(self, oids):
        """A commit comes with all its folders."""
        blobs = self._objects.blobs
        return [blobs.get(oid, b"") if oid.partition(":")[0] in self.has else None for oid in oids]

    def read(self, oid):
        self._need(oid)
        return self._objects.blobs[oid] if oid in self._objects.blobs else self.snapshot(oid).message.encode()

    def entries(self, tree, content=None):
        """A folder's id is `<commit>:<path>/`."""
        commit, _, folder = tree.removesuffix("^{tree}").partition(":")
        entries = {}
        for path, oid in self.snapshot(commit).files.items():
            if path.startswith(folder):
                name, slash, _ = path[len(folder) :].partition("/")
                entries[name] = f"{FOLDER} {commit}:{folder}{name}/" if slash else f"{FILE} {oid}"
        return dict(sorted(entries.items()))

    def all_entries(self, commit):
        return {path: f"{FILE} {oid}" for path, oid in sorted(self.snapshot(commit).files.items())}

    def commit_time(self, commit):
        return self.snapshot(commit).time

    def write_blob(self, content):
        self.has.add(oid := self._objects.add_blob(content))
        return oid

    def commit(self, commits):
        if commits:
            self._world.kernel.sleep(self._world.kernel.random.uniform(0.005, 0.05))
        return [self._write(commit) for commit in commits]

    def close(self):
        pass

    def _write(self, commit):
        self._world.act("a commit")
        files = {
            path: self.write_blob(new) if isinstance(new, bytes) else new and self._need(oid_of(new))
            for path, new in commit.files.items()
        }
        parent = commit.parent and self._need(commit.parent)
        made = self._objects.add_commit(
            parent, files, commit.message, commit.time, commit.author, commit.merged
        )
        self.has.add(made.id)
        return made.id

    def _need(self, oid):
        if oid not in self.has:
            self._world.record.crashes.append(f"{self.path.name} was asked for {oid}, which it never fetched")
            raise GitError(f"The cache lacks the object {oid}.")
        return oid


class Link:
    reaches_all = True

    def __init__(self, world, repository, remote, *, thin):
        self.repository, self.remote = repository, remote
        self.keyring = self.clone = None
        self.abandoned = threading.Event()
        self._world, self._thin = world, thin
        self._kernel, self._faults, self._server = world.kernel, world.faults, world.remote

    def file(self, name):
        return self._kernel.process.cache.root / name

    def refs(self, *patterns):
        self._reach()
        refs = self._server.refs
        tips = {ref: refs[ref].id for ref in sorted(refs) if any(fnmatch(ref, each) for each in patterns)}
        if STATE in tips and refs[STATE].parent and self._is_fresh(STATE):
            tips[STATE] = refs[STATE].parent.id
        self._faults.point("after a read")
        self._travel()
        return Refs(tips, MAIN)

    def fetch(self, commits, *, tags=True, like=None):
        if missing := set(commits.values()) - self.repository.has:
            self._download(missing)
            for commit in [] if self._thin else map(self.repository.snapshot, missing):
                for each in commit.ancestry():
                    self.repository.has.update([each.id, *each.files.values()])

    def fetch_top(self, name, commit):
        self.fetch({name: commit})

    fetch_commit = fetch_top

    def deepen(self, commit):
        pass

    def blobs(self, oids):
        if missing := set(files := [oid for oid in oids if ":" not in oid]) - self.repository.has:
            self._download(missing)
        return {oid: self.repository.read(oid) for oid in files}

    def push(self, updates, *, atomic):
        kernel, faults, process, sent = self._kernel, self._faults, self._kernel.process, self._kernel.now
        moves = {ref: (update.old, update.new) for ref, update in updates.items()}

        def land():
            return self._server.receive(process, sent, moves, atomic)

        self._world.act("a push")
        self._travel()
        if faults.remote_is_away():
            return dict.fromkeys(updates, HUNG_UP)
        if faults.happens("push reports failure and lands later"):
            kernel.at(sent + kernel.random.choice([1, 3, 20, 100]), self._world.outside, land)
            return dict.fromkeys(updates, HUNG_UP)
        faults.point("before a push lands")
        failed = land()
        faults.point("after a push lands")
        self._travel()
        is_unheard = not failed and faults.happens("push lands but reports failure")
        return dict.fromkeys(updates, HUNG_UP) if is_unheard else failed

    def remember(self, name, commit):
        pass

    def remembered(self, name):
        return None

    def _is_fresh(self, ref):
        """Whether the listing shows the ref as it was before a push of a moment ago."""
        latest = self._world.record.pushes[-1]
        is_recent = latest.new is self._server.refs[ref] and self._kernel.now - latest.time < 0.1
        return (
            is_recent
            and latest.process is not self._kernel.process
            and self._faults.happens("listing catches a push between two refs")
        )

    def _download(self, oids):
        self._reach()
        if lacking := oids - self._server.has:
            raise GitError(f"{URL} no longer has {min(lacking)}.")
        self._travel()
        self.repository.has |= oids

    def _reach(self):
        self._travel()
        if self._faults.remote_is_away():
            raise GitError(f"Could not read from {URL}: {HUNG_UP}")

    def _travel(self):
        self._kernel.sleep(self._world.scenario.latency * self._kernel.random.uniform(0.1, 1))


def landings(repository, since, tip, *paths):
    commits = takewhile(lambda commit: commit.id != since, repository.snapshot(tip).history())
    changing = (
        each for each in commits if any(each.files.get(path) != each.parent.files.get(path) for path in paths)
    )
    return [Landing(each.id, each.parent.id, each.author) for each in changing]


def contains(repository, tip, commit):
    return any(each.id == commit for each in repository.snapshot(tip).ancestry())


def messages(repository, since, tip):
    commits = repository.snapshot(tip).ancestry() - repository.snapshot(since).ancestry()
    return sorted((each.author, each.message) for each in commits)


def fork_point(repository, one, other):
    shared = repository.snapshot(other).ancestry()
    return next((each.id for each in repository.snapshot(one).history() if each in shared), None)


def brought(repository, base, tip):
    before, after = (repository.snapshot(each).files for each in (fork_point(repository, base, tip), tip))
    return sorted({path for path, _ in before.items() ^ after.items()})
