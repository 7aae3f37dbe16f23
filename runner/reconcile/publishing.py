"""Brings the statuses and the approval branches in line. Where they already are, nothing is pushed."""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import suppress

from runner.core.errors import RunnerError
from runner.git.link import Link, Update
from runner.reconcile.decisions import BRANCHES, draft
from runner.reconcile.status import path_of, read_statuses, retired_path_of, stored_refs
from runner.reconcile.world import World
from runner.run import layout
from runner.spec.catalog import Ref
from runner.spec.layout import approval_path
from runner.state import records
from runner.state.store import Conflict, Store, Transaction


async def publish_statuses(
    store: Store, world: World, wires: Mapping[str, str], but: Collection[str]
) -> None:
    """`but` names the missions whose runs write their status."""
    state = world.state
    files: dict[str, bytes | None] = {}
    for ref in world.refs:
        status = world.status(ref, wires.get(ref.name) if ref.kind == "Provider" else None)
        is_stored = status == world.statuses.get(ref) and state.entry(path_of(ref))
        if not is_stored and not (ref.kind == "Mission" and ref.name in but):
            files[path_of(ref)] = records.encode(status)
    unfinished = {Ref("Mission", run.mission) for run in world.active.values()}
    deleted = set(stored_refs(state)).difference(world.refs, unfinished)
    checkpoints: dict[str, None] = {}
    for ref, status in read_statuses(state, deleted).items():
        files[path_of(ref)] = None
        if status.latest:
            files[retired_path_of(ref)] = records.encode(status)
            checkpoints[layout.checkpoint(status.latest.run)] = None
    if files:
        expected = {path: state.oid(path) for path in files}
        # Whoever got there first has seen specs as new as these.
        with suppress(Conflict):
            await store.commit(Transaction("Update the statuses", expected, files, checkpoints))


async def offer_requests(origin: Link, world: World) -> None:
    """Gives each pending request a branch that adds its one file, and removes those that have served."""
    prefix, root = f"refs/heads/{BRANCHES}", world.blueprint.root
    pending = {request.id: (run, request) for run in world.active.values() for request in run.requests}
    offered = {ref.removeprefix(prefix): tip for ref, tip in world.tips.items() if ref.startswith(prefix)}
    drafts = {
        prefix + id: draft(world.specs.commit, root, run, request)
        for id, (run, request) in pending.items()
        if request.is_known and id not in offered and not world.specs.entry(approval_path(root, id))
    }
    # A request that this state does not know of may be newer than it.
    served = [id for id in offered.keys() - pending.keys() if world.state.entry(layout.request(id))]

    def push() -> None:
        commits = origin.repository.commit(list(drafts.values()))
        updates = {ref: Update(None, commit) for ref, commit in zip(drafts, commits, strict=True)}
        updates |= {prefix + id: Update(offered[id], None) for id in served}
        if failed := origin.push(updates, atomic=False):
            for ref in (drafts.keys() & failed.keys()) - origin.refs(f"{prefix}*").tips.keys():
                advice = f"Check that you may push {BRANCHES}* branches. `runner approve` works without them."
                raise RunnerError(f"Could not push {ref}: {failed[ref]}", advice)

    if drafts or served:
        await asyncio.to_thread(push)
