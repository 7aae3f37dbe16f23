"""The commits that a result consists of."""

from collections.abc import Iterator

from runner.git import graph
from runner.versioning.bench import Bench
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
    """The head, or one more commit if that lacks these files or one of the commits `below`."""
    head = bench.here.head
    lacking = [each for each in below if not graph.is_within(bench.objects, each, [head])]
    is_complete = tree == bench.head and not lacking
    return head if is_complete else bench.commit(tree, [head, *lacking], message.replace("\0", "").encode())
