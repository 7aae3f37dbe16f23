"""Adds the runs that changed between two states to the cache."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from runner.git.tree import Tree
from runner.history import drafting, journals
from runner.history.manifest import Manifest, Part
from runner.history.parts import Shelf, size_of
from runner.run import layout

T = TypeVar("T")


def updated(
    old: Manifest, before: Tree | None, state: Tree, shelf: Shelf, progress: Callable[[int, int], None]
) -> Manifest:
    changes = list(journals.differences(before, state))
    replaced = {change.run for change in changes if change.was_there}
    due = {*old.lacking} - replaced | {change.run for change in changes if change.is_there}
    folders = {layout.journal(run): run for run in due}
    lacking = sorted(folders[path] for path in state.lacking(folders))
    wanted = sorted(due.difference(lacking))
    if old.parts and not (wanted or replaced):
        return Manifest(state.commit, old.parts, old.problems, lacking)
    part, found = part_of(state, wanted, sorted(replaced), shelf, progress)
    problems = {run: problem for run, problem in old.problems.items() if run not in replaced} | found
    return Manifest(state.commit, shelf.compact([*old.parts, part]), problems, lacking)


def part_of(
    state: Tree,
    wanted: Sequence[str],
    replaced: list[str],
    shelf: Shelf,
    progress: Callable[[int, int], None],
) -> tuple[Part, dict[str, str]]:
    """With the problems of its runs."""
    left, problems = wanted, {}

    def counted(items: Iterable[T]) -> Iterator[T]:
        for done, item in enumerate(items, 1):
            progress(done, len(wanted))
            yield item

    def read() -> Iterator[journals.Journal]:
        for journal in journals.read(state, left):
            if journal.problem:
                problems[journal.stored.state.id] = journal.problem
            yield journal

    folder = shelf.new_folder()
    if processes := drafting.processes_for(len(wanted)):
        left = drafting.share(folder, processes, counted(journals.contents(state, wanted)))
    drafting.write(shelf.database, folder, 0, read() if processes else counted(read()))
    return Part(folder.name, replaced, len({*replaced, *wanted}), size_of(folder), 1 + processes), problems
