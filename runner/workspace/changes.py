"""A workspace is a revision plus changes. The journal holds the changes; any folder can be built again."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache

from runner.git.repository import LINK, Entry, mode_of
from runner.workspace.patterns import judge, parse

MAX_FILE_BYTES = 50 * 2**20  # forges refuse files of 100 MB

Changes = dict[str, Entry | None]  # by path; None for a removed file


def parents(path: str) -> Iterator[str]:
    """The folders above a path, nearest first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def folders_of(paths: Iterable[str]) -> set[str]:
    nearest = {path.rpartition("/")[0] for path in paths}
    return {folder for each in nearest for folder in parents(f"{each}/")}


def outside(changes: Changes, prefix: str) -> Changes:
    return {path: entry for path, entry in changes.items() if not path.startswith(prefix)}


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Patterns as in .gitignore, except that `!` also works inside a folder that matches."""
    return _matchers(tuple(patterns))[0]


def way_matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Matches the folders that these patterns name on the way to their files."""
    return _matchers(tuple(patterns))[1]


def protector(patterns: Sequence[str]) -> Callable[[str, Entry | None], bool]:
    """Whether a change is to a protected file, or is a link that would stand in for a folder of them."""
    matches, is_on_way = matcher(patterns), way_matcher(patterns)
    return lambda path, entry: matches(path) or bool(entry and mode_of(entry) == LINK and is_on_way(path))


def unmatched(patterns: Sequence[str], paths: Collection[str]) -> list[str]:
    """The patterns that match none of the paths."""
    return [each for each in patterns if not each.startswith("!") and not any(map(matcher([each]), paths))]


@cache
def _matchers(lines: tuple[str, ...]) -> tuple[Callable[[str], bool], Callable[[str], bool]]:
    # People write ./tests, which in a .gitignore matches nothing.
    patterns = parse(re.sub(r"^(!?)\./", r"\1/", line) for line in lines)
    files = judge(patterns, with_contents=True)
    ways = judge([way for pattern in patterns for way in pattern.ways()])
    return lambda path: bool(files(path)), lambda path: bool(ways(path))
