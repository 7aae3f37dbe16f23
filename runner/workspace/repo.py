"""What a git directory would hold, as a value in the journal. A field may be added, but never changed."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from runner.git.repository import Entry
from runner.workspace.changes import Changes

MAIN = ""  # the name of the worktree that is the workspace itself
WORKTREES = ".runner-worktrees"  # the others are folders of this one


@dataclass(frozen=True)
class Conflict:
    sides: dict[str, Entry]  # base, ours and theirs, where the file exists
    left: Entry | None  # in the files, by the merge
    stash: str | None = None  # that was applied, outside a sequence


@dataclass(frozen=True)
class Target:
    """A commit that a rebase put the work on, and the branch that the result is then for."""

    commit: str
    branch: str
    is_tip: bool = False  # it was the branch's tip, and so is known to be a state that somebody merged


@dataclass(frozen=True)
class Sequence:
    kind: Literal["rebase", "cherry_pick", "bisect"]
    id: str
    origin: str  # the head before it began
    generation: int = 1  # grows with each operation on it
    todo: list[str] = field(default_factory=list)  # the commits to copy; it stopped at the first
    target: Target | None = None
    bad: str | None = None
    good: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Worktree:
    head: str
    index: str  # a tree; where there is a conflict, it has our side
    conflicts: dict[str, Conflict] = field(default_factory=dict)
    sequence: Sequence | None = None
    lock: str | None = None  # its reason
    # The main one has the task's files. Any other has this tree, and these changes on top.
    tree: str | None = None
    changes: Changes = field(default_factory=dict)


@dataclass(frozen=True)
class Repo:
    # The run's base and the tip of its result branch, when the main head last took them in.
    base: str
    tip: str | None
    worktrees: dict[str, Worktree]
    stashes: list[str] = field(default_factory=list)  # commits, as git makes them; newest first
    retired: list[str] = field(default_factory=list)  # the names of worktrees that are gone
    target: Target | None = None
    operations: int = 0

    @property
    def main(self) -> Worktree:
        return self.worktrees[MAIN]

    def delivered(self) -> Self:
        """The result branch now stands for the head, whatever others make of that branch."""
        return replace(self, tip=self.main.head)

    def absorbing(self, files: Changes) -> tuple[Self, Changes]:
        """With what a tool changed in its other worktrees. The rest is the main one's."""
        rest: Changes = {}
        inner: dict[str, Changes] = {}
        for path, entry in files.items():
            name, below = worktree_of(path)
            if name != MAIN and name in self.worktrees:
                inner.setdefault(name, {})[below] = entry
            else:
                rest[path] = entry
        had = self.worktrees
        changed = {name: replace(had[name], changes=had[name].changes | new) for name, new in inner.items()}
        return replace(self, worktrees=had | changed) if changed else self, rest


def folder_of(worktree: str) -> str:
    """What its paths start with."""
    return f"{WORKTREES}/{worktree}/" if worktree else ""


def worktree_of(path: str) -> tuple[str, str]:
    """Its name, and the path within it."""
    if not path.startswith(f"{WORKTREES}/"):
        return MAIN, path
    name, _, below = path.removeprefix(f"{WORKTREES}/").partition("/")
    return name, below
