"""Git's diffs, cut off at a size."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from runner.git.objects import Objects
from runner.git.process import GitError
from runner.git.repository import FILE, Entry, oid_of

MOST_HUNK_BYTES = 32 * 2**20
_HEADER = re.compile(rb"^diff --git a/(\d+) |^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@.*\n", re.MULTILINE)


@dataclass(frozen=True)
class Span:
    """Which lines of the old content become which of the new."""

    old: slice
    new: slice
    patch: bytes


def patch(objects: Objects, old: str, new: str, most_bytes: int, *options: str) -> bytes:
    """It is one byte too long if there is more."""
    if old == new:
        return b""
    plain = ("--patch", "--no-ext-diff", "--no-textconv", "--no-color")
    with objects.git.start("-c", "core.quotePath=false", "diff-tree", *plain, *options, old, new) as process:
        assert process.stdout and process.stderr
        text: bytes = process.stdout.read(most_bytes + 1)
        if len(text) > most_bytes:
            process.kill()
        elif process.wait():
            raise GitError(f"git diff-tree failed: {process.stderr.read().decode(errors='replace').strip()}")
    return text


def spans(
    objects: Objects, pairs: Sequence[tuple[Entry | None, Entry | None]], context: int
) -> list[list[Span]] | None:
    """The hunks of each pair of files, from one process. None if they are too much."""
    nothing = f"{FILE} {objects.repository.write_blob(b'')}"

    def tree(side: int) -> str:
        files = {str(index): f"{FILE} {oid_of(pair[side] or nothing)}" for index, pair in enumerate(pairs)}
        return objects.repository.write_tree(files)

    text = patch(objects, tree(0), tree(1), MOST_HUNK_BYTES, "--text", "--no-renames", f"--unified={context}")
    if len(text) > MOST_HUNK_BYTES:
        return None
    found: list[list[Span]] = [[] for _ in pairs]
    headers, index = list(_HEADER.finditer(text)), 0
    for header, end in zip(headers, [*(each.start() for each in headers[1:]), len(text)], strict=False):
        if header[1]:
            index = int(header[1])
        else:
            old, new = _lines(*header.group(2, 3)), _lines(*header.group(4, 5))
            found[index].append(Span(old, new, text[header.start() : end]))
    return found


def _lines(first: bytes, count: bytes | None) -> slice:
    """An empty range is named by the line before it."""
    length = int(count or 1)
    start = int(first) - bool(length)
    return slice(start, start + length)
