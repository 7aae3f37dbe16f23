"""The commits that a result consists of."""

from collections.abc import Iterator

from runner.git import graph
from runner.versioning.bench import Bench
from runner.versioning.committing import COMMANDS
from runner.workspace.changes import Changes


def undelivered(bench: Bench) -> list[str]:
    """Oldest first. The merges that only align the head are no history by themselves."""
    objects, repo = bench.objects, bench.repo
    known = filter(None, [repo.base, repo.tip])
    found = graph.commits(objects, [repo.main.head], known, "--topo-order", "--reverse")
    return found if any(len(objects.revision(each).parents) < 2 for each in found) else []


def written(bench: Bench, commits: list[str]) -> Iterator[tuple[str, Changes]]:
    """What each has that none of its parents has."""
    objects = bench.objects
    for commit in map(objects.revision, commits):
        parents = [*map(objects.tree, commit.parents)] or [objects.empty]
        first, *others = (objects.changes(each, commit.tree) for each in parents)
        yield commit.id, {path: new for path, new in first.items() if all(path in each for each in others)}


def finish(bench: Bench, tree: str, below: list[str], message: str) -> str:
    """The head, or one more commit if that lacks these files or one of the commits `below`.

    So too if it is a copy whose message would have CI skipped, or the result taken for another run's.
    """
    last = bench.objects.revision(head := bench.here.head)
    lacking = [each for each in below if not graph.is_within(bench.objects, each, [head])]
    is_misleading = len(last.parents) == 1 and COMMANDS.search(last.text)
    is_complete = tree == bench.head and not (lacking or is_misleading)
    return head if is_complete else bench.commit(tree, [head, *lacking], message.replace("\0", "").encode())
