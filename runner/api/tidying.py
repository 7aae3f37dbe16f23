"""Proposing to remove approval files that have served. People merge that, as they do any change of specs."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.text import plural
from runner.forge.base import NoToken
from runner.forge.texts import text_of
from runner.git.link import Update
from runner.git.repository import Commit
from runner.git.tree import Tree
from runner.history import journals
from runner.reconcile.observer import Observer
from runner.reconcile.world import World
from runner.run import layout
from runner.spec.layout import approval_path, approvals_folder, supplies_folder

BRANCH = "runner/used-approvals"


@dataclass(frozen=True)
class Proposal:
    files: list[str]
    place: str | None = None  # a pull request's address, or the branch


def used_approvals(observer: Observer, world: World, also: Collection[str]) -> Proposal:
    """Those of the archived runs, and of `also`."""
    root, state, used = world.blueprint.root, observer.store.last_read[1], list[str]()
    ids = {name.removesuffix(".yaml") for name in world.specs.entries(approvals_folder(root).rstrip("/"))}
    runs = sorted({layout.run_of_request(id) for id in ids})
    for journal in journals.read(state, [r for r in runs if r in also or state.archived(layout.folder(r))]):
        if not _may_need_them(journal):
            used += ids & journal.stored.state.requests.keys()
    paths = (
        path
        for id in used
        for path in (approval_path(root, id), *world.specs.walk(supplies_folder(root, id)))
    )
    return Proposal(sorted(path for path in paths if world.specs.entry(path)))


def _may_need_them(journal: journals.Journal) -> bool:
    """A run that is retried or reopened looks at the file again before it makes a call that was approved."""
    state = journal.stored.state
    if journal.problem or not (journal.summary and state.finished):
        return True
    can_go_on = journal.summary.phase != "Cancelled" and journal.summary.has_files(clock.later(0))
    return can_go_on and any(task.open_calls for task in state.tasks.values())


def propose(observer: Observer, world: World, files: list[str]) -> str | None:
    if not files:
        return None
    origin, ref = observer.site.origin, f"refs/heads/{BRANCH}"
    title = f"Remove {plural(len(files), 'used approval file')}"
    [commit] = origin.repository.commit(
        [Commit(world.specs.commit, dict.fromkeys(files), title, clock.now())]
    )
    if tip := world.tips.get(ref):
        origin.fetch({"offer": tip})
    # A needless commit would void the reviews so far.
    is_there = tip and Tree(origin, tip).entries() == Tree(origin, commit).entries()
    if not is_there and (refusal := origin.push({ref: Update(tip, commit)}, atomic=False).get(ref)):
        raise RunnerError(
            f"The runs are archived, but {BRANCH} could not be pushed: {refusal}",
            "Check that you may push there, and run this again.",
        )
    with suppress(NoToken):
        if forge := observer.forge(world):
            pull = forge.open(BRANCH, world.branch_name, title, body := text_of("tidying"))
            forge.update(pull, title, body)
            return pull.url
    return BRANCH
