"""Brings the stored statuses in line with the specs. Where they already are, nothing is pushed."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from runner.reconcile.status import path_of, stored_refs
from runner.reconcile.world import World
from runner.spec.kinds import KINDS
from runner.state import records
from runner.state.store import Conflict, Store, Transaction


async def publish_statuses(
    store: Store, world: World, wires: Mapping[str, str], but: Collection[str]
) -> None:
    """`but` names the missions whose runs write their status."""
    files: dict[str, bytes | None] = {}
    for ref in world.refs:
        status = world.status(ref, wires.get(ref.name) if ref.kind == "Provider" else None)
        if status != world.statuses.get(ref) and not (ref.kind == "Mission" and ref.name in but):
            files[path_of(ref)] = records.encode(status)
    # A deleted mission keeps its status, so that it does not run again if it comes back.
    for ref in set(stored_refs(world.state, KINDS.keys() - {"Mission"})).difference(world.refs):
        files[path_of(ref)] = None
    if files:
        expected = {path: world.state.oid(path) for path in files}
        # Whoever got there first has seen specs as new as these.
        with suppress(Conflict):
            await store.commit(Transaction("Update the statuses", expected, files))
