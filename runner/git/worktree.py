"""Makes a real checkout of a revision, with submodules and LFS files, whose copies git can read."""

import os
from pathlib import Path

from runner.git import lfs
from runner.git.link import Link
from runner.git.process import Git

# Files stay byte for byte as they are stored, so that hashing one gives its entry back.
_NO_CONVERSION = "* -text -ident -working-tree-encoding\n"
# A copy keeps sizes and modification times. Trusting just those keeps one index valid for every copy.
_FOR_COPIES = "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n"


def check_out(link: Link, revision: str, folder: Path, *, uses_lfs: bool, excluded: list[str]) -> None:
    """Each `.git` in the folder is a file that points into `<folder>.git`, which holds no secret."""
    git_dir = folder.with_suffix(".git")
    template = folder.with_suffix(".template")
    (template / "info").mkdir(parents=True)
    (template / "info/attributes").write_text(_NO_CONVERSION)
    (template / "info/exclude").write_text("\n".join(excluded) + "\n")
    (template / "config").write_text(_FOR_COPIES)
    config = [*link.remote.config, *lfs.settings(link.repository), ("init.templateDir", str(template))]
    if link.remote.is_local:
        config.append(("protocol.file.allow", "always"))

    mirror = str(link.repository.path)
    clone = ["clone", "--quiet", "--shared", "--no-checkout", f"--separate-git-dir={git_dir}"]
    Git.isolated(folder.parent).run(*clone, f"--template={template}", mirror, str(folder))
    git = Git.isolated(folder).connected(config)
    git.run("config", "remote.origin.url", link.remote.url)
    if uses_lfs:
        lfs.require(git)
    git.run("checkout", "--quiet", "--detach", revision)
    if uses_lfs:
        # Commands have no LFS filter, and without one git would call each of these files modified.
        paths = git.run("ls-files", "-z", ":(attr:filter=lfs)")
        git.run("update-index", "--assume-unchanged", "-z", "--stdin", stdin=paths)
    if (folder / ".gitmodules").exists():
        git.run("submodule", "--quiet", "update", "--init", "--recursive")
        _unmoor_submodules(git)


def _unmoor_submodules(git: Git) -> None:
    """A submodule and its git directory name each other by relative paths, which a copy would break."""
    listed = git.text("submodule", "--quiet", "foreach", "--recursive", r'printf "%s\0" "$PWD"')
    for path in filter(None, listed.split("\0")):
        submodule = Git.isolated(Path(path))
        git_dir = submodule.text("rev-parse", "--absolute-git-dir")
        submodule.run("config", "--unset", "core.worktree")
        Path(path, ".git").write_bytes(os.fsencode(f"gitdir: {git_dir}\n"))
