"""Git LFS, for repositories that use it."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from runner.git.link import Link
from runner.git.process import Config, Git, GitError
from runner.git.repository import Repository

POINTER = b"version https://git-lfs.github.com/spec/"
# Without these, `git lfs pull` takes itself for not installed, and leaves the pointers.
_FILTER = [("filter.lfs.process", "git-lfs filter-process"), ("filter.lfs.clean", "git-lfs clean -- %f")]


def require(git: Git) -> None:
    if git.attempt("lfs", "version").returncode:
        raise GitError("The repository uses Git LFS, which is not installed here.", "Install git-lfs.")


def download(link: Link, checkout: Path) -> None:
    """Puts each file in the place of its pointer."""
    git = Git.isolated(checkout)
    paths = git.run("ls-files", "-z", ":(attr:filter=lfs)")
    if not paths:
        return
    require(git)
    # Not in the environment, where it would also stand for a local remote's storage.
    git.run("config", "lfs.storage", str(_storage(link.repository)))
    _transfer(link, checkout, _FILTER, "pull", "--include=", "--exclude=", "origin")
    # Commands have no LFS filter, and without one git would call each of these files modified.
    git.run("update-index", "--assume-unchanged", "-z", "--stdin", stdin=paths)


def tracked(checkout: Path, paths: Iterable[str]) -> list[str]:
    asked = os.fsencode("".join(f"{path}\0" for path in paths))
    answer = Git.isolated(checkout).run("check-attr", "-z", "--stdin", "filter", stdin=asked)
    fields = os.fsdecode(answer).split("\0")
    return [path for path, value in zip(fields[0::3], fields[2::3], strict=False) if value == "lfs"]


def upload(link: Link, checkout: Path, content: bytes) -> bytes:
    """Sends one file's content to the remote, and gives the pointer that stands for it."""
    pointer = Git.isolated(checkout).run("lfs", "clean", stdin=content)
    for oid in re.findall(r"oid sha256:(\w+)", pointer.decode()):
        config = [("remote.origin.pushurl", link.remote.push_url)]
        _transfer(link, checkout, config, "push", "--object-id", "origin", oid)
    return pointer


def _transfer(link: Link, checkout: Path, config: Config, *args: str) -> None:
    try:
        Git.isolated(checkout).connected([*link.remote.config, *config], link.abandoned).run("lfs", *args)
    finally:
        # Its log of a failure lists the environment, credentials included.
        for storage in (_storage(link.repository), checkout.with_suffix(".git") / "lfs"):
            shutil.rmtree(storage / "logs", ignore_errors=True)


def _storage(repository: Repository) -> Path:
    return repository.path / "lfs"
