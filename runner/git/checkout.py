"""The user's own clone. It is only read, except by `commit_file`."""

import os
import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from runner.core.errors import UsageError
from runner.git.process import NO_HOOKS, Config, Git, GitError, complaint
from runner.git.remote import Remote
from runner.git.repository import Author

_BORROWED = re.compile(
    r"(http|credential|url|ssh|protocol)\.|lfs\.(?!storage$)|core\.(sshcommand|askpass|gitproxy)$|safe\.directory$"
)


class Checkout:
    def __init__(self, inside: Path) -> None:
        found = Git(inside).attempt("rev-parse", "--show-object-format", "--show-toplevel")
        if found.returncode:
            raise UsageError(
                f"{inside} is not in a usable git checkout: {complaint(found)}",
                "Change to your repository, or make one with `git init`.",
            )
        self.object_format, root = os.fsdecode(found.stdout).removesuffix("\n").split("\n", 1)
        self.root = Path(root)
        # Without this, `git status` rewrites the index.
        self.git = Git(self.root, {"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1"}, NO_HOOKS)

    @cached_property
    def _config(self) -> Config:
        entries = (entry.partition("\n") for entry in self.git.text("config", "-lz").split("\0") if entry)
        return [(key, value if has_value else "true") for key, has_value, value in entries]

    @property
    def has_remote(self) -> bool:
        return "origin" in self.remotes

    @property
    def remotes(self) -> list[str]:
        return [found[1] for key, _ in self._config if (found := re.fullmatch(r"remote\.(.+)\.url", key))]

    @cached_property
    def origin(self) -> Remote:
        """The remote `origin`, or without one, this repository itself."""
        first = dict(reversed(self._config))
        return self.remote(first.get("remote.origin.url", "."), first.get("remote.origin.pushurl"))

    def remote(self, url: str, push_url: str | None = None) -> Remote:
        borrowed = [(key, value) for key, value in self._config if _BORROWED.match(key)]
        return Remote.at(url, borrowed, relative_to=self.root, push_url=push_url)

    @property
    def author(self) -> Author:
        found = self.git.attempt("var", "GIT_AUTHOR_IDENT")
        if found.returncode:
            raise GitError("git does not know who you are.", "Set `git config user.name` and `user.email`.")
        return Author(found.stdout.decode(errors="replace").rsplit(" ", 2)[0])

    @property
    def branch(self) -> str | None:
        return os.fsdecode(self.git.attempt("symbolic-ref", "-q", "HEAD").stdout).strip() or None

    def resolve(self, name: str) -> str | None:
        return (
            self.git.attempt("rev-parse", "-q", "--verify", f"{name}^{{commit}}").stdout.decode().strip()
            or None
        )

    def files(self, *under: str) -> list[str]:
        """What `git add -A` would leave in the index."""
        listed = self._paths("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *under)
        return [path for path in listed if os.path.lexists(self.root / path)]

    def uncommitted(self, *under: str) -> list[str]:
        rows = self._paths("status", "-z", "--porcelain", "--no-renames", "-uall", "--", *under)
        return [row[3:] for row in rows]

    def unpushed(self, revision: str, *under: str) -> list[str]:
        """Files changed by commits that `revision` lacks, or if it is unknown here, that origin lacked."""
        known = revision if self.resolve(revision) else "--remotes=origin"
        log = ["log", "-z", "--format=", "--name-only", "--no-show-signature", "--ignore-missing", "HEAD"]
        return self._paths(*log, "--not", known, "--", *under)

    def commit_file(self, path: str, content: bytes, message: str) -> None:
        """Commits this one file, and leaves whatever else is staged as it is."""
        target = self.root / path
        before = target.read_bytes() if target.exists() else None
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
        try:
            self.git.run("add", "--force", "--", path)
            # The person's own commit, so their hooks and signing apply.
            replace(self.git, config=(), terminal=True).run("commit", "--only", "-m", message, "--", path)
        except GitError:
            # Left behind, it would go in with their next commit.
            self.git.attempt("reset", "--quiet", "--", path)
            target.unlink()
            if before is not None:
                target.write_bytes(before)
            raise

    def _paths(self, *args: str) -> list[str]:
        return sorted({path for path in self.git.text(*args).split("\0") if path})
