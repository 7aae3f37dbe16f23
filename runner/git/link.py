"""Moves refs and objects between one of the runner's repositories and a remote."""

import os
import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event

from runner.core.ids import digest
from runner.git.clone import Clone
from runner.git.process import NO_HOOKS, GitError, complaint
from runner.git.remote import Remote, is_local
from runner.git.repository import BIG_FILE, Repository
from runner.git.signing import Keyring

_ALL_HISTORY = f"--depth={2**31 - 1}"
# A push into the user's own repository must add refs and objects, and do nothing else.
_UNOBTRUSIVE = [*NO_HOOKS, ("receive.autogc", "false"), ("core.logAllRefUpdates", "false")]
_CHECK_ACCESS = "Check the address, the network and your credentials with `git ls-remote`."


class _Declined(GitError):
    """The remote does not serve that kind of fetch."""


class _NotATip(_Declined):
    """Git's old protocol serves only what refs point at, and a plain sshd leaves it no other."""


class _Overtaken(GitError):
    """Git's upkeep goes on in the background, and has rewritten a file that a fetch relied on."""


_SIGNS = {
    _NotATip: b"unadvertised object|not our ref",
    _Declined: b"filter",
    _Overtaken: b"shallow file has changed",
}


@dataclass(frozen=True)
class Refs:
    tips: dict[str, str]
    head: str | None  # the default branch


@dataclass(frozen=True)
class Update:
    """Moves a ref only if it is still at `old`. None stands for no ref."""

    old: str | None
    new: str | None


class Link:
    reaches_all = True  # False where `lacking` may name something

    def __init__(self, repository: Repository, remote: Remote, *, thin: bool) -> None:
        """A thin link fetches no history, and a file's content only when it is asked for."""
        self.repository = repository
        self.remote = remote
        self.abandoned = Event()  # once set, transfers end, so that a pass that stops does not wait for them
        # Set where the remote holds the state: who may sign it, and who else has seen it.
        self.keyring: Keyring | None = None
        self.clone: Clone | None = None
        self.lone_fetches = 0  # of one folder each
        self._thin = thin
        self._seen = f"refs/seen/{digest(remote.url)[-12:]}"
        self._unfiltered = self.file("unfiltered")
        origin = {"url": remote.url, "pushurl": remote.push_url}
        if thin:
            # Only these commands know of a promisor, so no other can fetch objects one by one.
            origin |= {"promisor": "true", "partialCloneFilter": "blob:none"}
        if remote.is_local:
            origin["uploadpack"] = _local(remote, "upload-pack")
        if is_local(remote.push_url):
            origin["receivepack"] = _local(remote, "receive-pack")
        settings = [(f"remote.origin.{key}", value) for key, value in origin.items()]
        # A pack appears whole or not at all, so a commit that is here has its trees here too.
        settings.append(("fetch.unpackLimit", "1"))
        settings.append(("core.bigFileThreshold", BIG_FILE))
        settings += [("protocol.version", "2"), ("protocol.file.allow", "always")]
        self.git = repository.git.connected([*remote.config, *settings], self.abandoned)

    def file(self, name: str) -> Path:
        """A place for a note about this remote."""
        return self.repository.path / f"{name}-{digest(self.remote.url)[-12:]}"

    def refs(self, *patterns: str) -> Refs:
        # The remote sends all its refs in either protocol, and in the old one without being asked twice.
        listed = self._reach("-c", "protocol.version=0", "ls-remote", "--symref", "origin", *patterns)
        rows = [line.split("\t") for line in os.fsdecode(listed).splitlines()]
        heads = [
            value.removeprefix("ref: ") for value, name in rows if name == "HEAD" and value[:4] == "ref:"
        ]
        return Refs({name: value for value, name in rows if value[:4] != "ref:"}, heads[0] if heads else None)

    def branches(self, *names: str) -> dict[str, str]:
        """Their tips. Unlike for `refs`, the remote sends no tags and no refs of pull requests."""
        listed = os.fsdecode(self._reach("ls-remote", "--heads", "origin", *names))
        return {name: tip for tip, name in (line.split("\t") for line in listed.splitlines())}

    def fetch(self, commits: Mapping[str, str], *, tags: bool = True, like: str | None = None) -> None:
        """Brings those that are missing. Each is kept under its name, so that the next fetch is small.

        `like` is another name, whose commit has much in common with them.
        """
        missing = {name: id for name, id in commits.items() if self.repository.find(f"{id}^{{tree}}") is None}
        if not missing:
            return
        wanted = [f"+{commit}:{self._seen}/{name}" for name, commit in missing.items()]
        also = ["+refs/tags/*:refs/tags/*"] if tags and not self._thin else []
        try:
            if self._thin:
                self._fetch("--depth=1", wanted=wanted, known=[*missing, like] if like else missing)
            else:
                self._fetch("--update-shallow", wanted=wanted + also)
        except _NotATip:
            self._fetch_everything(missing.values(), tags=also)
            for name, commit in missing.items():
                self.remember(name, commit)

    def fetch_top(self, name: str, commit: str) -> None:
        """Like `fetch`, but the first under its name comes without folders, which a `Tree` brings."""
        if self.repository.find(f"{commit}^{{tree}}") is not None:
            return
        if self.repository.find(commit) is None:
            self.fetch_commit(name, commit)
        self.blobs([self.repository.read(commit).split(maxsplit=2)[1].decode()], alone=True)

    def fetch_commit(self, name: str, commit: str) -> None:
        """The first step of `fetch_top`."""
        if self._alone and self.repository.find(f"{self._seen}/{name}") is None:
            with suppress(_Declined):
                self._fetch("--depth=1", *self._alone, wanted=[f"+{commit}:{self._seen}/{name}"], known=())
                return
        self.fetch({name: commit})

    def deepen(self, commit: str) -> None:
        """A remote that once had only a part of the history may have more by now. A fetch would not ask."""
        if (self.repository.path / "shallow").exists():
            with suppress(GitError):
                self._fetch("--update-shallow", _ALL_HISTORY, wanted=[commit])

    def brings(self, commit: str) -> bool:
        """For an id that anyone may have made up: it is asked for alone, and never with all history."""
        if self.repository.find(f"{commit}^{{tree}}") is None:
            with suppress(_NotATip):
                self._fetch("--depth=1", wanted=[f"+{commit}:{self._seen}/asked"])
        return self.repository.find(f"{commit}^{{tree}}") is not None

    def blobs(self, oids: Collection[str], *, alone: bool = False) -> dict[str, bytes]:
        """Their contents. Those that are missing come in one fetch; a tree with its subtrees, or `alone`."""
        found = dict(zip(oids, self.repository.find_all(list(oids)), strict=True))
        if missing := [oid for oid, content in found.items() if content is None]:
            try:
                self._fetch_objects(missing, *self._alone * alone)
            except _NotATip:
                self._fetch_everything(missing, again=True)
            except _Declined:
                self._fetch_objects(missing)
            found.update(zip(missing, self.repository.find_all(missing), strict=True))
        return {
            oid: self.repository.read(oid) if content is None else content for oid, content in found.items()
        }

    def lacking(self, oids: Collection[str]) -> set[str]:
        """Those that cannot be had."""
        return set()

    def push(self, updates: Mapping[str, Update], *, atomic: bool, dry_run: bool = False) -> dict[str, str]:
        """Gives the refs that the remote did not confirm, and why. They may have moved anyway."""
        options = [
            "--porcelain",
            "--progress",
            "--no-verify",
            "--no-thin",
            *["--atomic"] * atomic,
            *["--dry-run"] * dry_run,
        ]
        leases = [f"--force-with-lease={ref}:{update.old or ''}" for ref, update in updates.items()]
        refspecs = [f"{update.new or ''}:{ref}" for ref, update in updates.items()]
        done = self.git.attempt("push", *options, *leases, "origin", *refspecs)
        rows = [line.split("\t") for line in os.fsdecode(done.stdout).splitlines() if line[1:2] == "\t"]
        results = {refspec.partition(":")[2]: (flag, summary) for flag, refspec, summary in rows}
        verdicts = {ref: results.get(ref, ("!", "")) for ref in updates}
        return {
            ref: f"{why} {complaint(done)}".strip() for ref, (flag, why) in verdicts.items() if flag == "!"
        }

    def remember(self, name: str, commit: str) -> None:
        self.repository.git.attempt("update-ref", f"{self._seen}/{name}", commit)

    def remembered(self, name: str) -> str | None:
        found = self.repository.git.attempt("rev-parse", "-q", "--verify", f"{self._seen}/{name}")
        return found.stdout.decode().strip() or None

    def _fetch_everything(self, needed: Iterable[str], tags: Iterable[str] = (), again: bool = False) -> None:
        everything = [f"+refs/{kind}/*:{self._seen}/all/{kind}/*" for kind in ("heads", "runner")]
        self._fetch("--prune", _ALL_HISTORY, wanted=[*everything, *tags])
        if again:
            # For the files that a filter left out. While deepening, the remote takes those for known.
            self._unfiltered.touch()
            self._fetch("--refetch", wanted=everything)
        for oid in (oid for oid in needed if self.repository.find(oid) is None):
            raise GitError(f"{self.remote.url} no longer has {oid}.", "Undo the force-push that dropped it.")

    @property
    def _alone(self) -> list[str]:
        """Some forges allow no other depth."""
        return ["--filter=tree:0"] if self._thin and not self._unfiltered.exists() else []

    def _fetch_objects(self, oids: Iterable[str], *options: str) -> None:
        """It moves no ref, so any number can go on together."""
        self._transfer("--no-auto-gc", *options, wanted=oids, known=())

    def _fetch(self, *options: str, wanted: Iterable[str], known: Collection[str] | None = None) -> None:
        with self.repository.locked():
            # A fetch that was killed leaves git's own locks behind; ours shows that none is running.
            for stale in [
                self.repository.path / "shallow.lock",
                *self.repository.path.glob("refs/**/*.lock"),
            ]:
                stale.unlink(missing_ok=True)
            transfer = partial(self._transfer, *options, wanted=list(wanted), known=known)
            try:
                transfer()
            except _Overtaken:
                transfer()

    def _transfer(self, *options: str, wanted: Iterable[str], known: Collection[str] | None) -> None:
        """The remote hears only of the commits with the `known` names, since it walks all that they hold."""
        usual = ["--progress", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"]
        usual += ["--no-filter"] * self._unfiltered.exists()
        tips = [ref for name in known or () if self.repository.find(ref := f"{self._seen}/{name}")]
        usual += [f"--negotiation-tip={tip}" for tip in tips]
        config = [] if tips or known is None else ["-c", "fetch.negotiationAlgorithm=noop"]
        self._reach(*config, "fetch", *usual, *options, "--stdin", "origin", stdin="\n".join(wanted).encode())

    def _reach(self, *args: str, stdin: bytes = b"") -> bytes:
        done = self.git.attempt(*args, stdin=stdin)
        if done.returncode:
            kind = next((kind for kind, sign in _SIGNS.items() if re.search(sign, done.stderr)), GitError)
            raise kind(f"Could not read from {self.remote.url}: {complaint(done)}", _CHECK_ACCESS)
        return done.stdout


def _local(remote: Remote, service: str) -> str:
    """Git starts a local remote's side without our settings, and by default it serves no partial fetch."""
    config = [(key, value) for key, value in remote.config if key == "safe.directory"]
    config += [("uploadpack.allowFilter", "true"), ("uploadpack.allowAnySHA1InWant", "true")]
    config += _UNOBTRUSIVE if remote.is_checkout else []
    return shlex.join(["git", *(word for key, value in config for word in ("-c", f"{key}={value}")), service])
