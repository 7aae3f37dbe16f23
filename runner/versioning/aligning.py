"""Brings the main head in line with what the run has merged into its files since."""

from runner.git import graph, merging
from runner.versioning.bench import Bench
from runner.workspace.repo import MAIN, Repo, Worktree


def first(tree: str, base: str) -> Repo:
    return Repo(base, None, {MAIN: Worktree(base, tree)})


def align(bench: Bench, base: str, tip: str | None, trailer: str) -> None:
    """The same state gives the same commits, so nothing need be recorded until an operation is."""
    objects, repo = bench.objects, bench.repo
    if repo.main.sequence or repo.main.conflicts:
        return
    for commit, had in ((tip, repo.tip), (base, repo.base)):
        head = bench.here.head
        if not commit or commit == had or graph.is_within(objects, commit, [head]):
            continue
        # A head with nothing new follows even a branch that was rewritten.
        if head != had and (fork := graph.merge_base(objects, head, commit)) != head:
            ancestor = objects.tree(fork) if fork else objects.empty
            merged = merging.merge(objects, ancestor, bench.head, objects.tree(commit))
            # The files hold what was made of a conflict, and show as changed against the other side.
            theirs = bench.entries(objects.tree(commit), merged.conflicts)
            message = f"Merge what others pushed\n\n{trailer}".encode()
            commit = bench.commit(objects.edited(merged.tree, theirs), [head, commit], message)
        bench.update(head=commit, index=objects.tree(commit))
    bench.amend(base=base, tip=tip)
