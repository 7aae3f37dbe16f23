"""A workspace is a revision plus changes. The journal holds the changes; any folder can be built again."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from runner.git.repository import Entry

Changes = dict[str, Entry | None]  # by path; None for a removed file


def parents(path: str) -> Iterator[str]:
    """The folders above a path, nearest first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def folders_of(paths: Iterable[str]) -> set[str]:
    return {folder for path in paths for folder in parents(path)}


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Patterns as in .gitignore."""
    return _matcher(tuple(patterns)) if patterns else lambda path: False


@cache
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    # People write ./tests, which in a .gitignore matches nothing.
    lines = (pattern[1:] if pattern.startswith("./") else pattern for pattern in patterns)
    return GitIgnoreSpec.from_lines(lines, backend="simple").match_file
