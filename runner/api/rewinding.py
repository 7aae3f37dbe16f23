"""Naming a point in a run's files, and going back to one."""

import re

from runner.api.browsing import find_point, pinned_mission, with_files
from runner.api.controlling import check_reopening, tell
from runner.api.looking import history
from runner.core.errors import UsageError
from runner.core.ids import nonce
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.run import events, timeline
from runner.run.ground import MATERIALS
from runner.run.segments import Stored
from runner.run.summary import Summary
from runner.spec.kinds.base import is_name
from runner.workspace.changes import protector

BACKUP = "backup-"
ROLLED_BACK = "A person put the files back as they were earlier, so later changes are gone. Look again."


def snapshot(site: Site, name: str, label: str, at: str | None) -> Summary:
    # Numbers are the checkpoints' names and the backups'.
    if not is_name(label) or re.fullmatch(rf"({BACKUP})?\d+", label):
        raise UsageError(f"{label!r} cannot name a snapshot.", "Write one such as before-refactor.")

    def note(world: World, run: Summary) -> list[events.Note]:
        stored = _at_rest(site, world, run)
        if label in stored.state.ground.snapshots:
            raise UsageError(f"{run.run} has a snapshot {label} already.", "Choose another name.")
        point = find_point(stored, at)
        return [events.Snapshotted(nonce(), label, point.seq, point.task, site.user)]

    return tell(site, name, note)


def roll_back(site: Site, name: str, to: str) -> tuple[Summary, str]:
    """Also gives the name of the backup."""
    backups = []

    def note(world: World, run: Summary) -> list[events.Note]:
        stored, user = _at_rest(site, world, run), site.user
        if run.finished_at:
            check_reopening(world, run)
        now, point = find_point(stored, None), find_point(stored, to)
        files, then = timeline.files_at(stored, point), timeline.state_at(stored, point)
        ground = then.ground
        if stored.state.ground.tip and (branch := stored.state.ground.branch) != ground.branch:
            cause = f"{run.run} has since been rebased, and has delivered a result for {branch}."
            raise UsageError(cause, "Go back to a point after that rebase was merged, or start a new run.")
        # An agent's own copy becomes the merged files, so it loses what a merge would have dropped.
        materials = [f"/{MATERIALS}"] * bool(stored.state.ground.materials)
        is_protected = protector([*pinned_mission(Observer(site), run).protect, *materials])
        changes = {path: entry for path, entry in then.files.items() if is_protected(path, entry)} | {
            path: entry
            for path, entry in files.changes.items()
            if not (point.task and is_protected(path, entry))
        }
        tip = timeline.tip_after(stored, point)
        backups.append(f"{BACKUP}{now.seq}")
        return [
            events.Snapshotted(nonce(), backups[-1], now.seq, now.task, user),
            events.RolledBack(
                nonce(), point.seq, files.base, tip, changes, user, files.git, ground.target, ground.trusted
            ),
            events.Messaged(nonce(), ROLLED_BACK, user, "runner"),
        ]

    return tell(site, name, note), backups[-1]


def _at_rest(site: Site, world: World, run: Summary) -> Stored:
    """The steps that a holder has not pushed may yet be lost, so nothing may refer to them."""
    if run.lease:
        raise UsageError(f"A runner holds {run.run}.", f"Stop it first, with `runner suspend {run.run}`.")
    return history(site, world, with_files(run))
