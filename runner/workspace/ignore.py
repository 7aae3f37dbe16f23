"""Which new files stay behind: those that git would ignore, or could not store."""

import os
import re
from collections.abc import Callable, Container, Sequence
from functools import cache, lru_cache

from runner.workspace.changes import matcher, parents, way_matcher
from runner.workspace.patterns import judge, parse
from runner.workspace.repo import WORKTREES, folder_of, worktree_of

OUTPUT_FOLDER = ".runner-output"
# People keep these in their global ignore file, so repositories often leave them out.
ALWAYS = [OUTPUT_FOLDER, "__pycache__", ".DS_Store"]
# Some file system takes each of these for .git.
_GIT = re.compile(r"(?i)(\.git|git~1)[. ]*($|[:\\])")
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


class Ignore:
    def __init__(
        self, read: Callable[[str], bytes | None], kept: Callable[[str], bool], worktrees: Container[str] = ()
    ) -> None:
        """`kept` names what counts whatever .gitignore says. A worktree has only its own rules."""
        self._rules = cache(lambda folder: _parse(read(f"{folder}/.gitignore".lstrip("/")) or b""))
        self._kept = kept
        self._worktrees = worktrees

    def path(self, path: str, *, is_folder: bool = False) -> bool:
        above = list(parents(path))
        if any(is_unstorable(name) for name in path.split("/")):
            return True
        if self.keeps(path, is_folder=is_folder):
            return False
        return self.name(path, is_folder=is_folder) or any(self.name(up, is_folder=True) for up in above)

    def keeps(self, path: str, *, is_folder: bool) -> bool:
        return path.partition("/")[0] != WORKTREES and self._kept(path + "/" * is_folder)

    def name(self, path: str, *, is_folder: bool) -> bool:
        """Looks at the path itself, not at the folders above it."""
        name, (worktree, within) = path.rpartition("/")[2], worktree_of(path)
        if name in ALWAYS or is_unstorable(name):
            return True
        if path == WORKTREES:
            return not is_folder
        # Any other folder there may be a worktree that was moved, and nothing of one is to be delivered.
        if worktree and (worktree not in self._worktrees or not within):
            return worktree not in self._worktrees
        for folder in (*parents(within), ""):
            rules = self._rules((folder_of(worktree) + folder).rstrip("/"))
            if (verdict := rules(within[len(folder) :].lstrip("/") + "/" * is_folder)) is not None:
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
