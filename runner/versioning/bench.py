"""A draft of a repository and its files. An operation changes only the draft."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from runner.core.text import plural
from runner.git import graph, merging
from runner.git.objects import Objects, Revision
from runner.git.repository import Entry, is_file
from runner.versioning.faults import Fault, listed
from runner.versioning.upstream import Upstream
from runner.workspace.changes import Changes
from runner.workspace.ignore import Ignore
from runner.workspace.repo import MAIN, Conflict, Repo, Worktree

Json = dict[str, Any]
Sections = dict[str, tuple[str, str]]  # of a patch: by title, the two trees whose difference it is
# Nothing vets what goes into a stash, so its commits have this author, and may not become history.
STASHED = Revision("", "", [], b"stash <stash@localhost> 0 +0000", None, b"")


@dataclass(frozen=True)
class Terms:
    """What the run and its specs say of the work."""

    started: int  # in seconds. Commits take their time from it, so that a preview holds on any machine.
    branch: str | None = None  # that the result is for
    protected_branches: Sequence[str] = ()
    recipes: Mapping[str, str] = field(default_factory=dict)
    sharers: Sequence[str] = ()  # the subtasks that work on the same history meanwhile
    visible: Callable[[list[str]], list[str]] = list  # the paths that the caller may read
    uncommittable: Callable[[Changes], Mapping[str, str]] = lambda changes: {}  # why, by path


@dataclass(frozen=True)
class Outcome:
    summary: str  # what the operation does, in a sentence
    details: Json = field(default_factory=dict)
    shown: Sections = field(default_factory=dict)  # what a person should read

    def after(self, first: "Outcome") -> "Outcome":
        summary = f"{first.summary} {self.summary}"
        return Outcome(summary, first.details | self.details, first.shown | self.shown)


class Bench:
    def __init__(
        self, objects: Objects, upstream: Upstream, terms: Terms, repo: Repo, files: str, own: Collection[str]
    ) -> None:
        """`files` is the main worktree's, as a tree. `own` are the commits that the run has made."""
        self.objects, self.upstream, self.terms, self.repo = objects, upstream, terms, repo
        self.name = MAIN  # of the worktree in hand
        # Each worktree's files, with the untracked ones.
        self.trees = {
            name: objects.edited(each.tree, {path: e for path, e in each.changes.items() if path})
            if each.tree
            else files
            for name, each in repo.worktrees.items()
        }
        self.made: list[str] = []
        self.borrowed: list[str] = []  # commits that only the remote keeps
        self.cleared: list[str] = []  # worktrees whose folders must hold no ignored file
        self.own = own

    def enter(self, name: str | None) -> None:
        if name and name not in self.repo.worktrees:
            raise Fault("unknown_worktree", f"There is no worktree {name}. `worktree_list` shows yours.")
        self.name = name or MAIN
        # Once a stash's conflict is edited away, the file is an ordinary change.
        conflicts = self.here.conflicts.items()
        still = {path: each for path, each in conflicts if not each.stash or self.is_unresolved(path, each)}
        self.update(conflicts=still)

    @property
    def here(self) -> Worktree:
        return self.repo.worktrees[self.name]

    @property
    def base(self) -> str:
        """The commit that the work stands on, after any rebase."""
        return self.repo.target.commit if self.repo.target else self.repo.base

    @property
    def head(self) -> str:
        """As a tree, like `index` and `files`."""
        return self.objects.tree(self.here.head)

    @property
    def index(self) -> str:
        return self.here.index

    @property
    def files(self) -> str:
        return self.trees[self.name]

    def update(self, **fields: Any) -> None:
        self.amend(worktrees=self.repo.worktrees | {self.name: replace(self.here, **fields)})

    def amend(self, **fields: Any) -> None:
        self.repo = replace(self.repo, **fields)

    def write(self, changes: Changes) -> None:
        self.trees[self.name] = self.edited(self.files, changes)

    def edited(self, tree: str, changes: Changes) -> str:
        """Nothing else may go for them, as a folder would for a file of its name."""
        new = self.objects.edited(tree, changes)
        if lost := self.objects.changes(tree, new).keys() - changes.keys():
            cause = f"A file and a folder would have one name, and {self.listed(lost)} is in the way."
            raise Fault("would_overwrite", f"{cause} Move it away, or stage its removal too.")
        return new

    def listed(self, paths: Collection[str]) -> str:
        """For a message, which names no hidden file."""
        shown = self.terms.visible(list(paths))
        hidden = [plural(len(paths) - len(shown), "hidden file")] * (len(shown) < len(paths))
        return " and ".join(filter(None, [listed(shown), *hidden]))

    def local_changes(self) -> tuple[Changes, Changes]:
        """What is not staged, and what is not tracked. Neither has a conflict, or a file that git ignores."""
        unstaged: Changes = {}
        untracked: Changes = {}
        ignore = Ignore(self._ignore_file, lambda path: False)
        for path, entry in self.objects.changes(self.index, self.files).items():
            if path in self.here.conflicts:
                continue
            if self.objects.entry(self.index, path):
                unstaged[path] = entry
            elif not ignore.path(path):
                untracked[path] = entry
        return unstaged, untracked

    def is_unresolved(self, path: str, conflict: Conflict) -> bool:
        entry = self.objects.entry(self.files, path)
        return entry == conflict.left or merging.has_markers(self.objects, entry, conflict.sides)

    def require_no_conflict(self) -> None:
        if conflicts := self.here.conflicts:
            cause = f"There is a conflict in {self.listed(conflicts)}."
            raise Fault("conflicted", f"{cause} `status` shows the ways on.")

    def require_no_sequence(self) -> None:
        if sequence := self.here.sequence:
            raise Fault("sequence_active", f"{sequence.id} is under way. `status` shows the ways on.")

    def require_clean(self) -> None:
        """Untracked files may stay."""
        self.require_no_conflict()
        if changed := {*self.objects.changes(self.head, self.index), *self.local_changes()[0]}:
            ways = "Stash or revert" if self.here.sequence else "Commit, stash or revert"
            raise Fault("dirty", f"There are changes to {self.listed(changed)}. {ways} them first.")

    def carry(self, old: str, new: str) -> None:
        """Makes in the files what differs between two trees, as a checkout does."""
        self.require_untouched(old, changes := self.objects.changes(old, new))
        self.write(changes)

    def require_untouched(self, tree: str, paths: Iterable[str]) -> None:
        """Even a file that equals the new one is in the way, since going back would delete it."""
        files = self.entries(self.files, paths).items()
        if own := [path for path, entry in files if entry and entry != self.objects.entry(tree, path)]:
            cause = f"Your own version of {self.listed(own)} would be overwritten."
            raise Fault("would_overwrite", f"{cause} Move it away, or commit or stash it.")

    def check_out(self, commit: str) -> None:
        self.carry(self.index, tree := self.objects.tree(commit))
        self.update(head=commit, index=tree)

    def discard(self) -> Sections:
        """Puts the tracked files and the index back to the head, and gives what that throws away."""
        files = self.files
        paths = {*self.objects.changes(self.head, self.index), *self.local_changes()[0], *self.here.conflicts}
        self.write(self.entries(self.head, paths))
        self.update(index=self.head, conflicts={})
        return {"Thrown away": (files, self.files)}

    def entries(self, tree: str, paths: Iterable[str]) -> dict[str, Entry | None]:
        return {path: self.objects.entry(tree, path) for path in paths}

    def commit(self, tree: str, parents: list[str], message: bytes, of: Revision | None = None) -> str:
        time = self.terms.started + self.repo.operations
        self.made.append(self.objects.commit(tree, parents, message, time, of))
        return self.made[-1]

    def history_made(self) -> list[Revision]:
        """The commits that it has made or copied. A stash is none, nor is a merge that aligns the head."""
        made = map(self.objects.revision, self.made)
        return [each for each in made if len(each.parents) == 1 and each.author != STASHED.author]

    def require_commits(self, *commits: str) -> None:
        """The cache also has other runs' objects, so being there is not enough."""
        objects, upstream = self.objects, self.upstream
        others = [each for each in commits if each not in self.own]
        tips = [self.repo.base, *(each.head for each in self.repo.worktrees.values())]
        if self._unreached(others, tips):
            upstream.fetch(remote := [*upstream.branches.values(), *upstream.tags.values()])
            if unknown := self._unreached(others, tips + remote):
                cause = f"No branch or tag has a commit {unknown}."
                raise Fault("unknown_object", f"{cause} Take an id from `log`.")
        for commit in (each for each in commits if objects.revision(each).author == STASHED.author):
            raise Fault("unsuitable_commit", f"{commit} belongs to a stash. Use stash_show or stash_apply.")
        self.borrowed += others

    def _unreached(self, commits: list[str], tips: list[str]) -> str | None:
        objects = self.objects
        if (absent := next((each for each in commits if not objects.is_commit(each)), None)) or not commits:
            return absent
        tips = [*filter(objects.is_commit, tips)]
        if not graph.commits(objects, commits, tips, "--max-count=1"):
            return None
        return next((each for each in commits if not graph.is_within(objects, each, tips)), None)

    def _ignore_file(self, path: str) -> bytes | None:
        entry = self.objects.entry(self.files, path)
        return self.objects.content(entry) if is_file(entry) else None
