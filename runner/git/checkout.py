"""The user's own clone. It is only read, except by `commit_files`."""

import os
import re
from collections.abc import Mapping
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

    @staticmethod
    def made_in(folder: Path) -> "Checkout":
        """A new and empty one, to which none of the user's patterns to ignore apply."""
        Git.isolated(folder.parent).run("init", "-q", "--template=", folder.name)
        Git.isolated(folder).run("config", "core.excludesFile", os.devnull)
        return Checkout(folder)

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
    def user(self) -> str:
        """For the record only: it proves nothing, and a machine may have none."""
        try:
            return self.author
        except GitError:
            return "somebody unnamed"

    def ssh_signing(self, *, even_unasked: bool) -> tuple[str, str] | None:
        """The key and the program, if the user signs commits with SSH."""
        config = dict(self._config)
        is_asked = self.git.attempt("config", "--type=bool", "commit.gpgsign").stdout.strip() == b"true"
        if config.get("gpg.format") == "ssh" and config.get("user.signingkey") and (is_asked or even_unasked):
            return config["user.signingkey"], config.get("gpg.ssh.program", "ssh-keygen")
        return None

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

    def commit_files(self, files: Mapping[str, bytes], message: str, *, signed: bool) -> None:
        """Commits these files, and leaves whatever else is staged as it is."""
        targets = {self.root / path: content for path, content in files.items()}
        before = {target: target.read_bytes() for target in targets if target.exists()}
        for target, content in targets.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
        try:
            self.git.run("add", "--force", "--", *files)
            # The person's own commit, so their hooks and signing apply.
            options = ["--only", "--allow-empty", *["--gpg-sign"] * signed, "-m", message]
            replace(self.git, config=(), terminal=True).run("commit", *options, "--", *files)
        except GitError:
            # Left behind, they would go in with their next commit.
            self.git.attempt("reset", "--quiet", "--", *files)
            for target in targets:
                target.unlink()
            for target, content in before.items():
                target.write_bytes(content)
            raise

    def _paths(self, *args: str) -> list[str]:
        return sorted({path for path in self.git.text(*args).split("\0") if path})
