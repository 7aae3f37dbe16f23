"""Moves refs and objects between one of the runner's repositories and a remote."""

import os
import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from runner.core.ids import digest
from runner.git.process import GitError, complaint
from runner.git.remote import Remote
from runner.git.repository import Repository

_STALLED_TRANSFER = [("http.lowSpeedLimit", "1"), ("http.lowSpeedTime", "120")]
_CHECK_ACCESS = "Check the address, the network and your credentials with `git ls-remote`."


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
    def __init__(self, repository: Repository, remote: Remote, *, thin: bool) -> None:
        """A thin link fetches no history, and a file's content only when it is asked for."""
        self.repository = repository
        self.remote = remote
        self._thin = thin
        self._seen = f"refs/seen/{digest(remote.url)[-12:]}"
        origin = {"url": remote.url, "pushurl": remote.push_url}
        if thin:
            # Only these commands know of a promisor, so no other can fetch objects one by one.
            origin |= {"promisor": "true", "partialCloneFilter": "blob:none"}
        if remote.is_local:
            origin |= {
                "uploadpack": _local(remote, "upload-pack"),
                "receivepack": _local(remote, "receive-pack"),
            }
        settings = [(f"remote.origin.{key}", value) for key, value in origin.items()]
        # A pack appears whole or not at all, so a commit that is here has its trees here too.
        settings.append(("fetch.unpackLimit", "1"))
        self.git = repository.git.connected([*_STALLED_TRANSFER, *remote.config, *settings])

    def refs(self, *patterns: str) -> Refs:
        listed = self._reach("ls-remote", "--symref", "origin", *patterns)
        rows = [line.split("\t") for line in os.fsdecode(listed).splitlines()]
        heads = [
            value.removeprefix("ref: ") for value, name in rows if name == "HEAD" and value[:4] == "ref:"
        ]
        return Refs({name: value for value, name in rows if value[:4] != "ref:"}, heads[0] if heads else None)

    def fetch(self, commits: Mapping[str, str]) -> None:
        """Brings those that are missing. Each is kept under its name, so that the next fetch is small."""
        wanted = [
            f"+{commit}:{self._seen}/{name}"
            for name, commit in commits.items()
            if self.repository.find(f"{commit}^{{tree}}") is None
        ]
        if wanted:
            extent = ["--depth=1"] if self._thin else ["--update-shallow"]
            self._fetch(*extent, wanted=wanted if self._thin else [*wanted, "+refs/tags/*:refs/tags/*"])

    def blobs(self, oids: Collection[str]) -> dict[str, bytes]:
        """Their contents. Those that are missing come in one fetch."""
        found = {oid: self.repository.find(oid) for oid in oids}
        if missing := [oid for oid, content in found.items() if content is None]:
            self._fetch(wanted=missing, config=["-c", "fetch.negotiationAlgorithm=noop"])
        return {
            oid: self.repository.read(oid) if content is None else content for oid, content in found.items()
        }

    def push(self, updates: Mapping[str, Update], *, atomic: bool, dry_run: bool = False) -> dict[str, str]:
        """Gives the refs that the remote did not confirm, and why. They may have moved anyway."""
        options = [
            "--porcelain",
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

    def _fetch(self, *options: str, wanted: Iterable[str], config: Iterable[str] = ()) -> None:
        quiet = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"]
        with self.repository.locked():
            # A fetch that was killed leaves git's own locks behind; ours shows that none is running.
            for stale in [
                self.repository.path / "shallow.lock",
                *self.repository.path.glob("refs/**/*.lock"),
            ]:
                stale.unlink(missing_ok=True)
            self._reach(
                *config, "fetch", *quiet, *options, "--stdin", "origin", stdin="\n".join(wanted).encode()
            )

    def _reach(self, *args: str, stdin: bytes = b"") -> bytes:
        done = self.git.attempt(*args, stdin=stdin)
        if done.returncode:
            raise GitError(f"Could not read from {self.remote.url}: {complaint(done)}", _CHECK_ACCESS)
        return done.stdout


def _local(remote: Remote, service: str) -> str:
    """Git starts a local remote's side without our settings, and by default it serves no partial fetch."""
    settings = [f"{key}={value}" for key, value in remote.config if key == "safe.directory"]
    settings += ["uploadpack.allowFilter=true", "uploadpack.allowAnySHA1InWant=true"]
    return shlex.join(["git", *(word for setting in settings for word in ("-c", setting)), service])
