"""Which new files stay behind: those that git would ignore, or could not store."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache

from runner.workspace.changes import matcher, parents, way_matcher
from runner.workspace.patterns import judge, parse

OUTPUT_FOLDER = ".runner-output"
# People keep these in their global ignore file, so repositories often leave them out.
ALWAYS = [OUTPUT_FOLDER, "__pycache__", ".DS_Store"]
# Some file system takes each of these for .git.
_GIT = re.compile(r"(?i)(\.git|git~1)[. ]*($|[:\\])")
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


class Ignore:
    def __init__(self, read: Callable[[str], bytes | None], kept: Callable[[str], bool]) -> None:
        """`kept` names what counts whatever .gitignore says."""
        self._rules = cache(lambda folder: _parse(read(f"{folder}/.gitignore".lstrip("/")) or b""))
        self._kept = kept

    def path(self, path: str, *, is_folder: bool = False) -> bool:
        above = list(parents(path))
        if any(is_unstorable(name) for name in path.split("/")):
            return True
        if self._kept(path + "/" * is_folder):
            return False
        return self.name(path, is_folder=is_folder) or any(self.name(up, is_folder=True) for up in above)

    def name(self, path: str, *, is_folder: bool) -> bool:
        """Looks at the path itself, not at the folders above it."""
        name = path.rpartition("/")[2]
        if name in ALWAYS or is_unstorable(name):
            return True
        for folder in (*parents(path), ""):
            verdict = self._rules(folder)(path[len(folder) :].lstrip("/") + "/" * is_folder)
            if verdict is not None:
                return verdict
        return False


def keeper(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Matches these patterns, and the folders on the way to them, which are given with a final slash."""
    matches, is_on_way = matcher(patterns), way_matcher(patterns)
    return lambda path: matches(path) or (path.endswith("/") and is_on_way(path))


def is_unstorable(name: str) -> bool:
    return bool(_GIT.match(_INVISIBLE.sub("", name)))


@lru_cache(maxsize=1024)
def _parse(text: bytes) -> Callable[[str], bool | None]:
    return judge(parse(re.split(r"\r?\n", os.fsdecode(text).removeprefix("\ufeff"))))
