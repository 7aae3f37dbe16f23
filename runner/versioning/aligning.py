"""Brings the main head in line with what the run has merged into its files since."""

from runner.git import graph, merging
from runner.versioning.bench import Bench
from runner.workspace.repo import MAIN, Repo, Worktree


def first(tree: str, base: str) -> Repo:
    return Repo(base, None, {MAIN: Worktree(base, tree)})


def align(bench: Bench, base: str, tip: str | None) -> None:
    """The same state gives the same commits, so nothing need be recorded until an operation is."""
    objects, repo = bench.objects, bench.repo
    for commit, had in ((tip, repo.tip), (base, repo.base)):
        head = bench.here.head
        if not commit or commit == had or graph.is_within(objects, commit, [head]):
            continue
        if (fork := graph.merge_base(objects, head, commit)) != head:
            ancestor = objects.tree(fork) if fork else objects.empty
            merged = merging.merge(objects, ancestor, bench.head, objects.tree(commit))
            # The files hold what was made of a conflict, and show as changed against the other side.
            theirs = bench.entries(objects.tree(commit), merged.conflicts)
            commit = bench.commit(
                objects.edited(merged.tree, theirs), [head, commit], b"Merge what others pushed\n"
            )
        bench.update(head=commit, index=objects.tree(commit))
    bench.amend(base=base, tip=tip)
