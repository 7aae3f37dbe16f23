"""Git LFS, for repositories that use it."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from runner.git.link import Link
from runner.git.process import Config, Git, GitError
from runner.git.repository import Repository

POINTER = b"version https://git-lfs.github.com/spec/"


def settings(repository: Repository) -> Config:
    if not shutil.which("git-lfs"):
        return []
    return [
        ("filter.lfs.process", "git-lfs filter-process"),
        ("filter.lfs.required", "true"),
        ("lfs.storage", str(repository.path / "lfs")),
    ]


def require(git: Git) -> None:
    if git.attempt("lfs", "version").returncode:
        raise GitError("The repository uses Git LFS, which is not installed here.", "Install git-lfs.")


def tracked(checkout: Path, paths: Iterable[str]) -> list[str]:
    asked = "".join(f"{path}\0" for path in paths).encode()
    fields = (
        Git.isolated(checkout).run("check-attr", "-z", "--stdin", "filter", stdin=asked).decode().split("\0")
    )
    return [path for path, value in zip(fields[0::3], fields[2::3], strict=False) if value == "lfs"]


def upload(link: Link, checkout: Path, content: bytes) -> bytes:
    """Sends one file's content to the remote, and gives the pointer that stands for it."""
    git = Git.isolated(checkout).connected([*link.remote.config, *settings(link.repository)])
    pointer = git.run("lfs", "clean", stdin=content)
    for oid in re.findall(r"oid sha256:(\w+)", pointer.decode()):
        git.run("lfs", "push", "--object-id", "origin", oid)
    return pointer
