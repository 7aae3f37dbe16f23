"""How the server and its repository stand, and asking for a pass."""

import asyncio
from collections import Counter

from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.core import clock
from runner.reconcile import outbound
from runner.reconcile.status import stored_refs
from runner.reconcile.world import World
from runner.sandbox.containers.records import Records
from runner.shapes.operations import Operations, Revision, Woken
from runner.spec.catalog import Ref
from runner.state.store import View

UNFINISHED = ("Pending", "Running", "Waiting", "Suspended")


async def revision(service: Service, caller: Caller) -> Revision:
    caller.require("read")
    return await _revision(await service.mirror.now())


async def snapshot(service: Service, caller: Caller) -> Operations:
    caller.require("operations")
    seen, now, child = await service.mirror.now(), clock.later(0), service.reconciler
    runs = seen.world.active.values()
    requests = [each for run in runs for each in run.requests if each.id not in seen.world.decisions]
    containers = await asyncio.to_thread(Records(seen.observer.site.cache).all)
    troubles = await asyncio.to_thread(
        seen.keep, "troubles", lambda: outbound.troubles(View(seen.world.state))
    )
    return Operations(
        version=service.version,
        started_at=service.started_at,
        read_only=bool(service.why_read_only(seen)),
        reconciler="off" if not child else "running" if child.is_running else "restarting",
        reconciler_restarts=child.restarts if child else 0,
        revision=await _revision(seen),
        state=seen.world.state.commit,
        runs={**dict.fromkeys(UNFINISHED, 0), **Counter(str(run.phase) for run in runs)},
        waiting_requests=len(requests),
        unknown_effects=sum(each.type == "effect" for each in requests),
        expired_leases=sum(run.lease.until < now for run in runs if run.lease),
        stuck_channels=len({each.channel for each in troubles if each.is_stuck}),
        stuck_sandboxes=sum(each.state == "stuck" for each in containers),
        leaked_sandboxes=sum(each.state == "leaked" for each in containers),
    )


async def reconcile(service: Service, caller: Caller) -> Woken:
    """It authorises nothing, and twice is as good as once. So it leaves no deed."""
    caller.require("reconcile")
    if not service.reconciler:
        raise Refusal("conflict", "This server runs no agents.", "Start it as `runner serve --reconcile`.")
    service.count_write(caller)
    service.reconciler.wake()
    return Woken(at=clock.later(0))


async def _revision(seen: Snapshot) -> Revision:
    return await asyncio.to_thread(seen.keep, "revision", lambda: _compared(seen.world))


def _compared(world: World) -> Revision:
    """An idle pass writes nothing, not even which commit it saw. But each status has its spec's hash."""
    catalog = world.catalog

    def is_applied(ref: Ref) -> bool:
        stored, due = world.statuses.get(ref), world.status(ref)
        return bool(stored and (stored.spec_hash, stored.message) == (due.spec_hash, due.message))

    absent = set(stored_refs(world.state)).difference(world.refs)
    # A broken mission does not show its items.
    deleted = [ref for ref in absent if not (ref.kind == "Mission" and catalog.problem_of(ref.name))]
    unapplied = sorted([*deleted, *(ref for ref in world.refs if not is_applied(ref))])
    return Revision(
        branch=world.branch_name,
        desired=world.specs.commit,
        applied=None if unapplied or catalog.halted else world.specs.commit,
        unapplied=[f"{ref.kind}/{ref.name}" for ref in unapplied],
        problems=len(catalog.problems),
        halted=catalog.halted,
    )
