"""Which new files stay behind: those that git would ignore, or could not store."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from runner.workspace.changes import matcher, parents

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

OUTPUT_FOLDER = ".runner-output"
# People keep these in their global ignore file, so repositories often leave them out.
ALWAYS = [OUTPUT_FOLDER, "__pycache__", ".DS_Store"]
# Names that some file system takes for .git, and names that are not UTF-8.
_UNSTORABLE = re.compile(r"(?i)^(\.git|git~1)[. ]*($|[:\\])|[\ud800-\udfff]")


class Ignore:
    def __init__(self, read: Callable[[str], bytes | None], kept: Callable[[str], bool]) -> None:
        """`kept` names what counts whatever .gitignore says."""
        self._rules = cache(lambda folder: _parse(read(f"{folder}/.gitignore".lstrip("/")) or b""))
        self._kept = kept

    def path(self, path: str, *, is_folder: bool = False) -> bool:
        if any(is_unstorable(name) for name in path.split("/")):
            return True
        if self._kept(path + "/" * is_folder):
            return False
        return self.name(path, is_folder=is_folder) or any(
            self.name(up, is_folder=True) for up in parents(path)
        )

    def name(self, path: str, *, is_folder: bool) -> bool:
        """Looks at the path itself, not at the folders above it."""
        name = path.rpartition("/")[2]
        if name in ALWAYS or is_unstorable(name):
            return True
        for folder in (*parents(path), ""):
            if rules := self._rules(folder):
                relative = path[len(folder) :].lstrip("/")
                verdict = rules.check_file(relative + "/" * is_folder).include
                if verdict is not None:
                    return verdict
        return False


def keeper(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Matches these patterns, and the folders on the way to them, which are given with a final slash."""
    matches = matcher(patterns)
    literals = (re.split(r"[*?\[]", pattern.removeprefix("./").lstrip("/"))[0] for pattern in patterns)
    ways = [literal[: literal.rfind("/") + 1] for literal in literals if "/" in literal]

    def is_kept(path: str) -> bool:
        is_on_way = path.endswith("/") and any(way.startswith(path) or path.startswith(way) for way in ways)
        return is_on_way or matches(path)

    return is_kept


def is_unstorable(name: str) -> bool:
    return bool(_UNSTORABLE.search(name))


@cache
def _parse(text: bytes) -> "GitIgnoreSpec | None":
    if not text:
        return None
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(text.decode("utf-8-sig", errors="replace").splitlines(), backend="simple")
