"""Moving old runs out of the tree that every pass fetches."""

import asyncio
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from runner.api import tidying
from runner.api.controlling import MAX_RACES
from runner.channels import ignoring, marks
from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.text import plural
from runner.git.repository import Entry
from runner.reconcile.dashboard import Dashboard, report_of
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.run import deeds, delegations, layout
from runner.run.summary import read_summaries
from runner.state import archive
from runner.state.archive import State
from runner.state.branch import FORMAT_2
from runner.state.store import Conflict, Transaction, Unmet, View

# So long after the end of a month, no runner holds an allowance in it, whatever its clock says.
SETTLED_SECONDS = 7 * 86400


@dataclass(frozen=True)
class Archived:
    before: str
    runs: list[str]
    kept: list[str]  # as old, but each pass reads them
    approvals: tidying.Proposal


def archive_runs(site: Site, before: datetime, *, dry_run: bool) -> Archived:
    observer, cutoff = Observer(site), clock.stamp(before)
    for _ in range(MAX_RACES):
        world, store = observer.observe(), observer.store
        old = _ended(state := store.last_read[1], cutoff)
        folders = {run: entry for run, entry in old.items() if not _is_watched(state, run)}
        with suppress(Conflict, Unmet):
            if folders and not dry_run:
                store.front_page = _dashboard(world).files
                asyncio.run(store.commit(_moving(state, folders).writing(_swept(world, cutoff))))
                world = observer.observe()
            proposal = tidying.used_approvals(observer, world, folders)
            if not dry_run:
                proposal = replace(proposal, place=tidying.propose(observer, world, proposal.files))
            return Archived(cutoff, list(folders), sorted(old.keys() - folders.keys()), proposal)
    raise RunnerError("Nothing was archived: other runners keep changing those runs.", "Try again.")


def _dashboard(world: World) -> Dashboard:
    return Dashboard(lambda: world.catalog)


def _ended(state: State, cutoff: str) -> dict[str, Entry]:
    """By run. No journal is read."""
    shards = [f"{layout.RUNS}/{name}" for name in state.entries(layout.RUNS)]
    state.open(shards)
    shards = [f"{shard}/{name}" for shard in shards for name in state.entries(shard)]
    folders = {run: entry for shard in shards for run, entry in state.entries(shard).items()}
    runs = read_summaries(state, folders).values()
    ended = (run.run for run in runs if run.finished_at and run.finished_at < cutoff and run.run in folders)
    return {run: folders[run] for run in sorted(ended)}


def _is_watched(state: State, run: str) -> bool:
    """Each pass reads such a run."""
    return bool(state.entry(layout.inbox(run)) or state.entry(layout.following(run)))


def _spent_deeds(state: State, moving: Container[str]) -> Iterator[str]:
    """Their runs take copies along. One that has no run serves its key for a week, and stays in history."""
    settled = clock.later(-SETTLED_SECONDS)
    for path, deed in deeds.read(state, state.walk(deeds.DEEDS)).items():
        have_left = (run in moving or state.archived(layout.folder(run)) for run in deed.runs)
        if all(have_left) if deed.runs else deed.at < settled:
            yield path


def _swept(world: World, cutoff: str) -> dict[str, None]:
    """Of the channels. Their log and threads stay: no pass fetches those, and `verify` needs them."""
    return dict.fromkeys([*ignoring.older(world.state, cutoff), *marks.expired(world.state)])


def _moving(state: State, runs: dict[str, Entry]) -> Transaction:
    folders = {layout.folder(run): entry for run, entry in runs.items()}
    files = state.archiving(folders) | {"FORMAT": FORMAT_2}
    files |= dict.fromkeys(map(report_of, runs))  # so that the README drops its links to them
    # Shares only serve the budgets of their own month, and the journals have all that is in them.
    month = clock.later(-SETTLED_SECONDS)[:7]
    files |= {layout.spending_folder(each): None for each in state.entries(layout.SPENDING) if each < month}
    files |= delegations.sweeping(state) | dict.fromkeys(_spent_deeds(state, runs))
    lists = {path: state.oid(path) for path in map(archive.list_of, folders)}

    def are_unchanged(view: View) -> bool:
        return view.tree is state or all(view.tree.entry(path) == each for path, each in folders.items())

    return Transaction(f"Archive {plural(len(runs), 'run')}", lists, files, condition=are_unchanged)
