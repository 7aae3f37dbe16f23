"""A task's repository becomes the run's, which others may have changed since the task began."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from runner.core.text import plural
from runner.git import graph, merging
from runner.git.repository import Entry
from runner.versioning import picking
from runner.versioning.bench import Bench
from runner.workspace.changes import Changes
from runner.workspace.repo import MAIN, Repo, Sequence, Worktree


def unfinished(bench: Bench) -> list[str]:
    """What stands in the way of handing in."""
    found = []
    for name in sorted(bench.repo.worktrees, reverse=True):  # which leaves the main one in hand
        bench.enter(name)
        where = f" in the worktree {name}" if name else ""
        if sequence := bench.here.sequence:
            found.append(f"{sequence.id} is under way{where}")
        elif bench.here.conflicts:
            found.append(f"a conflict with a stash is unresolved{where}")
    return found


def join(bench: Bench, start: Repo | None, own: Repo) -> Iterator[str]:
    """Adds to the run's bench what a task made of `start`. Gives what could not be kept."""
    run, had = bench.repo, start.worktrees if start else {}
    dropped = set(start.stashes if start else ()) - set(own.stashes)
    new = [each for each in own.stashes if not (start and each in start.stashes)]
    worktrees = dict(run.worktrees)
    for name in sorted((own.worktrees.keys() | had.keys()) - {MAIN}):
        if (mine := own.worktrees.get(name)) in (had.get(name), run.worktrees.get(name)):
            continue
        if run.worktrees.get(name) != had.get(name):
            yield f"its worktree {name}, since others had one of that name"
        elif mine:
            worktrees[name] = mine
        else:
            del worktrees[name]
    bench.amend(
        worktrees=worktrees,
        stashes=[each for each in dict.fromkeys([*new, *run.stashes]) if each not in dropped],
        retired=sorted({*run.retired, *own.retired} - worktrees.keys()),
        target=own.target or run.target,
        operations=run.operations + own.operations - (start.operations if start else 0),
    )
    if lost := _stack(bench, own.main.head):
        yield f"{plural(len(lost), 'commit')} in conflict with those of others, though the files were merged"


def follow(bench: Bench, base: str) -> bool:
    """Copies the head's commits onto a new base, unless one is somebody else's or is in conflict there."""
    here = bench.here
    ahead = graph.commits(bench.objects, [here.head], [base])
    if here.sequence or here.conflicts or not all(each in bench.own for each in ahead):
        return False
    bench.borrowed.append(base)
    bench.amend(base=base)
    _stand_on(bench, base)
    return not _stack(bench, here.head)


def _stack(bench: Bench, head: str) -> list[str]:
    """Puts a head's commits on top of the bench's. Gives them if that cannot be done."""
    objects, onto, made = bench.objects, bench.here.head, len(bench.made)
    if graph.is_within(objects, onto, [head]):
        _stand_on(bench, head)
    elif todo := graph.to_replay(objects, head, onto):
        _stand_on(bench, onto)
        picking.pick(bench, Sequence("rebase", "", onto, todo=todo), onto)
        if bench.here.sequence:
            _stand_on(bench, onto)
            del bench.made[made:]
            return todo
    return []


def _stand_on(bench: Bench, commit: str) -> None:
    bench.trees[MAIN] = tree = bench.objects.tree(commit)
    bench.amend(worktrees=bench.repo.worktrees | {MAIN: Worktree(commit, tree)})


def protected_on(
    bench: Bench, files: str, target: str, is_protected: Callable[[str, Entry | None], bool]
) -> tuple[Changes, list[str]]:
    """What the target changes in the protected ones among `files`, and where that is in conflict."""
    objects = bench.objects
    fork = graph.merge_base(objects, bench.repo.base, target)
    ancestor = objects.tree(fork) if fork else objects.empty
    merged = merging.merge(objects, ancestor, files, objects.tree(target))
    changes = objects.changes(files, merged.tree)
    return (
        {p: new for p, new in changes.items() if is_protected(p, new) and p not in merged.conflicts},
        [path for path in merged.conflicts if is_protected(path, None)],
    )


def settled(repo: Repo) -> Repo:
    """Once the run's base is its target."""
    return replace(repo, base=repo.target.commit, target=None) if repo.target else repo
