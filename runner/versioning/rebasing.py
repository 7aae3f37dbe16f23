"""Starting a rebase. It replaces commits, so nobody else may be standing on them."""

from dataclasses import replace

from runner.core.text import one_line, plural
from runner.git import graph
from runner.run.matching import allows
from runner.versioning import picking, protocol, sequences, showing
from runner.versioning.bench import Bench, Json, Outcome
from runner.versioning.faults import Fault
from runner.versioning.protocol import MAX_COMMITS
from runner.workspace.repo import MAIN, Target

PROPOSALS = "runner/"  # results, which nobody builds on


def start(bench: Bench, request: protocol.RebaseStart) -> Outcome:
    objects, head, onto = bench.objects, bench.here.head, request.onto
    if bench.name != MAIN:
        raise Fault("detached", f"The worktree {bench.name} is on no branch. Cherry-pick there instead.")
    sequence = sequences.begin(bench, "rebase")
    bench.require_commits(onto)
    if not (fork := graph.merge_base(objects, head, onto)):
        raise Fault("unsuitable_commit", f"{onto} shares no history with the head.")
    if fork == onto:
        raise Fault("nothing_to_do", f"The head is on top of {onto} already.")
    replaced = graph.commits(objects, [head], [onto], f"--max-count={MAX_COMMITS + 1}")
    _require_private(bench, onto)
    if len(replaced) > MAX_COMMITS:
        raise Fault("limit_exceeded", f"A rebase copies at most {MAX_COMMITS} commits. Cherry-pick some.")
    todo, target = graph.to_replay(objects, head, onto), _target(bench, onto)
    details: Json = {"onto": showing.commit(bench, onto)}
    if left_out := [showing.commit(bench, each) for each in replaced if each not in todo]:
        details["merges_and_duplicates_left_out"] = left_out
    if target and target.branch != bench.terms.branch:
        details["result_is_then_for"] = target.branch
    # Without a target, what `onto` has is not merged anywhere, and becomes part of the result.
    brought = {} if target else {"What `onto` brings": (objects.tree(fork), objects.tree(onto))}
    started = Outcome(f"Starts a rebase of {plural(len(todo), 'commit')}.", details, brought)
    return picking.pick(bench, replace(sequence, todo=todo, target=target), onto).after(started)


def _require_private(bench: Bench, onto: str) -> None:
    objects, terms, upstream = bench.objects, bench.terms, bench.upstream
    if terms.sharers:
        cause = f"The subtasks {one_line(', '.join(terms.sharers))} work on this history too."
        raise Fault("shared_branch", f"{cause} Only a subtask that runs alone can rebase it.")

    def hold_some(*tips: str) -> bool:
        shared = graph.merge_bases(objects, bench.here.head, [*filter(objects.is_commit, tips)])
        return not all(graph.is_within(objects, each, [onto]) for each in shared)

    def first_holder(tips: dict[str, str]) -> str | None:
        upstream.fetch(tips.values())
        return next(name for name in tips if hold_some(tips[name])) if hold_some(*tips.values()) else None

    branches = upstream.branches.items()
    patterns = [*terms.protected_branches, *filter(None, [upstream.default])]
    if name := first_holder({name: tip for name, tip in branches if allows(patterns, name)}):
        raise Fault("protected_branch", f"It would replace commits of {name}. Cherry-pick instead.")
    others = {name: tip for name, tip in branches if name != terms.branch and not name.startswith(PROPOSALS)}
    delivered = {"the result branch": bench.repo.tip} if bench.repo.tip else {}
    if name := first_holder(delivered | others):
        raise Fault("shared_branch", f"It would replace commits that {name} has too. Cherry-pick instead.")


def _target(bench: Bench, onto: str) -> Target | None:
    """The run's base may move only to what was merged, since `setup` runs on it with secrets."""
    upstream = bench.upstream
    trusted = dict.fromkeys(filter(None, [bench.terms.branch, upstream.default]))
    names = [name for name in trusted if name in upstream.branches]
    for name in names:
        if graph.is_within(bench.objects, onto, [upstream.tip("branch", name)]):
            return Target(onto, name)
    if not graph.is_within(bench.objects, bench.base, [onto]):
        homes = " or ".join(names) or "top of the work's base"
        cause = f"{onto} is not on {homes}, so no branch could take the result."
        raise Fault("unsuitable_commit", f"{cause} Take a commit from there.")
    return None
