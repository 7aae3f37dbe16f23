"""Brings the statuses in line. Where they already are, nothing is pushed."""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import suppress

from runner.core import clock
from runner.git.link import Update
from runner.reconcile.status import path_of, read_statuses, retired_path_of, stored_refs
from runner.reconcile.world import World
from runner.run import gateway_keys, layout
from runner.spec.catalog import Ref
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
    unfinished = {Ref("Mission", run.mission) for run in world.active.values() if not run.key}
    absent = set(stored_refs(state)).difference(world.refs, unfinished)
    # A broken mission does not show its items.
    deleted = {ref for ref in absent if not (ref.kind == "Mission" and world.catalog.problem_of(ref.name))}
    for ref, status in read_statuses(state, deleted).items():
        files[path_of(ref)] = None
        if status.latest:
            files[retired_path_of(ref)] = records.encode(status)
    if not world.catalog.halted:
        files |= gateway_keys.changes(state, world.catalog.settings.gateway.public_keys, world.specs.commit)
    if files:
        expected = {path: state.oid(path) for path in files}
        # Whoever got there first has seen specs as new as these.
        with suppress(Conflict):
            await store.commit(Transaction("Update the statuses", expected, files))


async def drop_expired(store: Store) -> None:
    """No run adds to a shelf whose day is over, so this needs no transaction."""
    shelves = {ref: tip for ref, tip in store.last_read[0].tips.items() if ref.startswith(layout.EXPIRING)}
    if over := {
        ref: Update(tip, None) for ref, tip in shelves.items() if ref < layout.EXPIRING + clock.today()
    }:
        await asyncio.to_thread(store.link.push, over, atomic=False)
