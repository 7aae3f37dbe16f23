"""Git's merging and diffing of text."""

import tempfile
from pathlib import Path

from runner.git.repository import Repository

OURS, THEIRS = "already merged", "yours"


def merge_file(repository: Repository, base: bytes, ours: bytes, theirs: bytes) -> tuple[bytes, bool]:
    """The merged content, with markers where needed, and whether it was clean. Binary files keep `ours`."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for file, content in zip(files, (ours, base, theirs), strict=True):
            file.write_bytes(content)
        labels = ["-L", OURS, "-L", "before", "-L", THEIRS]
        done = repository.git.attempt("merge-file", "--stdout", *labels, *map(str, files))
    # The status counts conflicts up to 127; anything else is a refusal.
    return (done.stdout if 0 <= done.returncode <= 127 else ours), done.returncode == 0


def diff(repository: Repository, old: str, new: str, *options: str) -> bytes:
    return repository.git.run("diff-tree", "--patch", "--find-renames", *options, old, new)
