"""Answers a request that looks, and works out all that any other would do."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from runner.core.ids import digest
from runner.git.merging import GitTooOld
from runner.git.process import GitError
from runner.spec.kinds.git import PROTOCOL
from runner.versioning import (
    bisecting,
    committing,
    hunks,
    looking,
    picking,
    protocol,
    rebasing,
    sequences,
    showing,
    stashes,
    vetting,
    worktrees,
)
from runner.versioning.bench import Bench, Json, Outcome
from runner.versioning.faults import Fault
from runner.versioning.upstream import OutOfReach
from runner.workspace.changes import Changes
from runner.workspace.folder import MAX_FILES_PER_COMMAND
from runner.workspace.repo import MAIN, Worktree

_LOOKS: dict[str, Callable[[Bench, Any], Json]] = {
    "status": looking.status,
    "log": looking.log,
    "diff": looking.diff,
    "hunks": hunks.listing,
    "stash_list": stashes.listing,
    "stash_show": stashes.show,
    "worktree_list": worktrees.listing,
}
_CHANGES: dict[type[protocol.Request], Callable[[Bench, Any], Outcome]] = {
    protocol.HunkChange: hunks.change,
    protocol.Commit: committing.commit,
    protocol.StashCreate: stashes.create,
    protocol.StashApply: stashes.apply,
    protocol.StashDrop: stashes.drop,
    protocol.RebaseStart: rebasing.start,
    protocol.CherryPickStart: picking.cherry_pick,
    protocol.Continue: picking.proceed,
    protocol.Skip: picking.skip,
    protocol.Abort: sequences.abort,
    protocol.BisectStart: bisecting.start,
    protocol.BisectMark: bisecting.mark,
    protocol.BisectRun: bisecting.run,
    protocol.WorktreeCreate: worktrees.create,
    protocol.WorktreeLock: worktrees.lock,
    protocol.WorktreeRelease: worktrees.release,
    protocol.WorktreePrune: worktrees.prune,
}
_ABSENT = re.compile("lacks the object|bad object|valid commit|not read|unable to read")
NOT_RESTORED = "Ignored files are in no checkpoint, so none is touched: one in the way stops the operation."
NOT_RESTORED_AFTER_RECIPE = "What the recipe does to ignored files, or over the network, cannot be undone."


@contextmanager
def _typed() -> Iterator[None]:
    """Any other error makes the run wait and try again, which would not help with these."""
    try:
        yield
    except OutOfReach:
        raise
    except GitTooOld as error:
        raise Fault("git_failed", f"{error.cause} {error.suggestion}") from error
    except GitError as error:
        hint = " The remote may have lost it to a force push, or have only part of the history."
        raise Fault("git_failed", error.cause + (hint if _ABSENT.search(error.cause) else "")) from error
    except RecursionError:
        raise Fault("limit_exceeded", "Folders are nested too deeply.") from None


@dataclass(frozen=True)
class Plan:
    """An operation, done on a bench. To carry it out is only to record that bench."""

    request: protocol.Request
    bench: Bench
    outcome: Outcome
    before: dict[str, str]  # each worktree's files
    digest: str  # of the request, and of the whole state before and after it
    paths: list[str]  # that it changes in an index, a commit or the files, from the root of their worktree

    @property
    def files(self) -> Changes:
        """What changes in the main worktree."""
        return self.bench.objects.changes(self.before[MAIN], self.bench.trees[MAIN])

    @_typed()
    def result(self) -> Json:
        bench, name = self.bench, self.bench.name
        before = self.before.get(name, bench.files)
        changed = showing.changes(bench, before, bench.objects.changes(before, bench.files))
        return {
            "summary": self.outcome.summary,
            **self.outcome.details,
            **({"changed_files": changed} if changed else {}),
            **({"worktree": name} if name != MAIN else {}),
            "head": showing.commit(bench, bench.here.head),
            **looking.under_way(bench),
        }

    @_typed()
    def preview(self) -> Json:
        """For a person, from whom no file is hidden."""
        terms = self.bench.terms
        self.bench.terms = replace(terms, visible=list)
        try:
            patch = showing.patch_of(self.bench, self.outcome.shown)
            result = {name: value for name, value in self.result().items() if name != "next"}
        finally:
            self.bench.terms = terms
        runs = isinstance(self.request, protocol.BisectRun)
        return {
            "protocol": PROTOCOL,
            "digest": self.digest,
            **result,
            "cannot_restore": NOT_RESTORED_AFTER_RECIPE if runs else NOT_RESTORED,
            **({"patch": patch} if patch else {}),
        }


@_typed()
def look(bench: Bench, request: protocol.Request) -> Json:
    bench.enter(getattr(request, "worktree", None))
    return _LOOKS[request.operation](bench, request)


@_typed()
def plan(bench: Bench, request: protocol.Request) -> Plan:
    start, before = bench.repo, dict(bench.trees)
    bench.enter(getattr(request, "worktree", None))
    worktrees.require_in_place(bench)
    outcome = _CHANGES[type(request)](bench, request)
    # A new worktree is judged against the main one.
    name, is_new = bench.name, bench.name not in before
    had, files = start.worktrees[MAIN if is_new else name], before[MAIN if is_new else name]
    known = [*_ways_back(bench, had, request)]
    vetting.vet(bench, bench.files, [files, *known], "checked out")
    for commit in bench.history_made():
        vetting.vet(bench, commit.tree, [bench.objects.tree_before(commit), *known], "committed")
    if not isinstance(request, protocol.Abort):
        _require_few(bench.objects.changes(before[MAIN], bench.trees[MAIN]))
    if name != MAIN and bench.files != before.get(name):
        bench.update(tree=bench.files, changes={})
    bench.amend(operations=start.operations + 1)
    covered = [request.arguments, outcome.details, start, before, bench.repo, bench.trees]
    return Plan(request, bench, outcome, before, digest(covered), [] if is_new else _paths(bench, had, files))


def _ways_back(bench: Bench, had: Worktree, request: protocol.Request) -> Iterator[str]:
    """The trees that a worktree can always return to, whatever the agent put into them."""
    yield had.index
    yield from map(bench.objects.tree, (bench.repo.base, had.head))
    if had.sequence:
        yield bench.objects.tree(had.sequence.origin)
    if isinstance(request, protocol.StashApply):
        yield from stashes.Stash.of(bench, request.stash).whole(bench)


def _require_few(changes: Changes) -> None:
    if len(changes) > MAX_FILES_PER_COMMAND:
        cause = f"It would change more than {MAX_FILES_PER_COMMAND:,} files of the workspace."
        raise Fault("limit_exceeded", f"{cause} A worktree has no such limit.")


def _paths(bench: Bench, had: Worktree, files: str) -> list[str]:
    """Also those that one copied commit changes and a later one puts back, since the history is delivered."""
    objects = bench.objects
    pairs = [(files, bench.files), (had.index, bench.index), (objects.tree(had.head), bench.head)]
    pairs += ((objects.tree_before(each), each.tree) for each in bench.history_made())
    return sorted({path for old, new in pairs for path in objects.changes(old, new)})
