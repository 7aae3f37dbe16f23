"""What a run's files stand on, as folded from the journal."""

from collections import Counter
from dataclasses import dataclass, field

from runner.git.repository import SUBMODULE, Entry, mode_of
from runner.run import events
from runner.workspace.changes import Changes
from runner.workspace.repo import Repo, Target

MATERIALS = ".materials"


@dataclass
class Ground:
    base: str = ""  # the commit that the changes go on
    pinned: events.WorkspacePinned | None = None
    tip: str | None = None  # of the result branch, as far as its commits are in the files
    conflicts: dict[str, str] = field(
        default_factory=dict
    )  # with what others pushed, since the last delivery
    materials: dict[str, events.MaterialAdded] = field(default_factory=dict)  # by path in the workspace
    snapshots: dict[str, events.Snapshotted] = field(default_factory=dict)
    blobs: list[Entry] = field(default_factory=list)  # all that must travel with the run, as they came
    git: Repo | None = None  # of what was merged, once an operation has bearing on it
    target: Target | None = None  # where the latest rebase moved the base
    trusted: str | None = None  # the base before it, while the new one may be a step within a pull request
    commits: set[str] = field(default_factory=set)  # that operations have made
    objects: list[Entry] = field(default_factory=list)
    borrowed: list[str] = field(default_factory=list)

    @property
    def branch(self) -> str | None:
        """That a result is for, if the workspace was pinned. A rebase gives none to a fork's work."""
        pinned = self.pinned.branch if self.pinned else None
        return self.target.branch if pinned and self.target else pinned

    @property
    def merged_base(self) -> str | None:
        """The commit that stands in for a base that nobody is known to have merged."""
        return (self.pinned and self.pinned.trusted) or self.trusted

    @property
    def material_files(self) -> Changes:
        return {path: material.entry for path, material in self.materials.items()}

    @property
    def only_materials(self) -> set[Entry]:
        """The submitted ones that no other file is a copy of."""
        entries = Counter(each.entry for each in self.materials.values() if not each.path)
        return {entry for entry, count in entries.items() if self.blobs.count(entry) == count}

    def apply(self, data: events.Payload) -> None:
        match data:
            case events.ToolFinished():
                self._keep(data.files)
                self.blobs += (each.id for each in data.attachments)
            case events.TaskContinued() | events.OutsideWorked() | events.Scaffolded() | events.Edited():
                self._keep(data.files)
            case events.Merged():
                self._merge(data)
            case events.GitChanged():
                self._keep(data.files)
                self._keep_objects(data.git)
            case events.RunStarted():
                self.base = data.revision
            case events.WorkspacePinned():
                self.base, self.pinned = data.commit, data
                self.blobs += filter(None, [data.listing])
            case events.MaterialAdded():
                self.materials[f"{MATERIALS}/{data.name}"] = data
                self.blobs += [] if data.path else [data.entry]
            case events.CaughtUp():
                self.trusted = self.trusted if data.base == self.base else None
                self.base, self.tip, self.conflicts = data.base, data.tip, self.conflicts | data.conflicts
                self._take(data)
            case events.RolledBack():
                self.base, self.tip = data.base, data.tip
                self.git, self.target, self.trusted = data.git, data.target, data.trusted
            case events.Snapshotted():
                self.snapshots[data.name] = data
            case events.Delivered():
                self.tip, self.conflicts = data.commit or self.tip, {}
                self.git = self.git.delivered() if self.git and data.commit else self.git

    def _take(self, data: events.Merged | events.CaughtUp) -> None:
        self._keep(data.files)
        if data.git:
            self.git = data.git.repo
            self._keep_objects(data.git)

    def _merge(self, data: events.Merged) -> None:
        self._take(data)
        if target := data.target:
            self.trusted = None if target.is_tip else self.trusted or self.base
            self.base, self.target = target.commit, target

    def _keep_objects(self, git: events.GitState) -> None:
        self.commits.update(git.commits)
        self.objects += git.objects
        self.blobs += git.objects
        self.borrowed += git.borrowed

    def _keep(self, files: Changes) -> None:
        self.blobs += (entry for entry in files.values() if entry and mode_of(entry) != SUBMODULE)
