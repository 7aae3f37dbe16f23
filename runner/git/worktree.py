"""Makes a real checkout of a revision, with submodules and LFS files, whose copies git can read."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from runner.git import excerpts, lfs
from runner.git.link import Link
from runner.git.process import Git
from runner.git.repository import Repository

# Files stay byte for byte as they are stored, so that hashing one gives its entry back.
_NO_CONVERSION = "* -text -ident -working-tree-encoding\n"
# A copy keeps sizes and modification times. Trusting just those keeps one index valid for every copy.
_FOR_COPIES = "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n"


def check_out(link: Link, revision: str, folder: Path, *, uses_lfs: bool, excluded: list[str]) -> None:
    """Each `.git` in the folder is a file that points into `<folder>.git`, which holds no secret."""
    template = folder.with_suffix(".template")
    (template / "info").mkdir(parents=True)
    (template / "info/attributes").write_text(_NO_CONVERSION)
    (template / "info/exclude").write_text("\n".join(excluded) + "\n")
    (template / "config").write_text(_FOR_COPIES)
    folder.mkdir()
    git = Git.isolated(folder)
    git = replace(git, env=git.env | {"GIT_TEMPLATE_DIR": str(template)})

    _borrow_history(git, link.repository, folder.with_suffix(".git"))
    git.run("config", "remote.origin.url", link.remote.url)
    git.run("-c", "checkout.workers=0", "checkout", "--quiet", "--detach", revision)
    if uses_lfs:
        lfs.download(link, folder)
    if (folder / ".gitmodules").exists():
        local = [("protocol.file.allow", "always")] * link.remote.is_local
        connected = git.connected([*link.remote.config, *local], link.abandoned)
        connected.run("submodule", "update", "--progress", "--init", "--recursive", "--jobs=4")
        listed = git.text("submodule", "--quiet", "foreach", "--recursive", r'printf "%s\0" "$PWD"')
        for submodule in map(Path, filter(None, listed.split("\0"))):
            _unmoor(submodule)
            lfs.download(link, submodule)


def _borrow_history(git: Git, source: Repository, git_dir: Path) -> None:
    """What `clone --shared` does, but for a shallow repository too."""
    git.run("init", f"--object-format={source.object_format}", f"--separate-git-dir={git_dir}")
    excerpts.borrow(git_dir, source.path / "objects")
    if (source.path / "shallow").exists():
        shutil.copy(source.path / "shallow", git_dir)
    tags = source.git.run("for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags")
    if tags:
        git.run("update-ref", "--stdin", stdin=tags)


def _unmoor(submodule: Path) -> None:
    """A submodule and its git directory name each other by relative paths, which a copy would break."""
    git = Git.isolated(submodule)
    git_dir = git.text("rev-parse", "--absolute-git-dir")
    git.run("config", "--unset", "core.worktree")
    (submodule / ".git").write_bytes(os.fsencode(f"gitdir: {git_dir}\n"))
