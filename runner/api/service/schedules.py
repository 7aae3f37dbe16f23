"""The Schedules whose missions a caller's token names."""

import asyncio
from zoneinfo import ZoneInfo

from runner.api import triggering
from runner.api.service import paging
from runner.api.service.acting import Act, result_of
from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.api.service.visibility import starts_named
from runner.core import clock
from runner.models.messages import Json
from runner.reconcile import schedules
from runner.reconcile.site import Site
from runner.run.summary import read_summaries
from runner.shapes.base import Page
from runner.shapes.history import Schedule, Triggered
from runner.spec.catalog import Ref
from runner.spec.kinds.token import Scope


async def listed(
    service: Service, caller: Caller, limit: int = 50, cursor: str | None = None
) -> Page[Schedule]:
    caller.require("read")
    snapshot = await service.mirror.now()
    names = paging.page(_named(snapshot, caller), str, limit, cursor)
    return Page(items=await asyncio.to_thread(_shapes, snapshot, caller, names.items, 3), next=names.next)


async def one(service: Service, caller: Caller, name: str, slots: int = 3) -> Schedule:
    snapshot = await _having(service, caller, name, "read")
    return (await asyncio.to_thread(_shapes, snapshot, caller, [name], slots))[0]


async def run_now(service: Service, caller: Caller, name: str, key: str | None) -> Triggered:
    """Its runs are the Schedule's, outside the token's budget. So `submit` is not enough."""
    await _having(service, caller, name, "reconcile")

    def trigger(site: Site) -> Json:
        return {"runs": [each.run for each in triggering.trigger(site, name)]}

    deed = await Act(service, caller, key, "trigger", name, facts={"schedule": name}).as_command(trigger)
    runs = result_of(deed)["runs"]
    return Triggered(deed=deed.id, at=deed.at, run=next(iter(runs), None), runs=runs)


async def _having(service: Service, caller: Caller, name: str, scope: Scope) -> Snapshot:
    caller.require(scope)
    if name not in _named(snapshot := await service.mirror.now(), caller):
        raise Refusal("not_found", f"There is no Schedule {name!r}.", "`GET /v1/schedules` lists yours.")
    return snapshot


def _named(snapshot: Snapshot, caller: Caller) -> list[str]:
    catalog = snapshot.catalog
    return [name for name, each in catalog.schedules.items() if starts_named(catalog, caller, name, each)]


def _shapes(snapshot: Snapshot, caller: Caller, names: list[str], slots: int) -> list[Schedule]:
    world = snapshot.world
    coming = schedules.coming(world, clock.now(), slots)
    latest = {
        name: [run for lane in world.lanes(Ref("Schedule", name)).values() for run in lane.runs[-1:]]
        for name in names
    }
    summaries = read_summaries(world.state, [run for runs in latest.values() for run in runs])
    readable = {name for name, run in summaries.items() if snapshot.may(caller, "read", run)}

    def shape(name: str) -> Schedule:
        spec, status = world.catalog.schedules[name], world.status(Ref("Schedule", name))
        return Schedule(
            name=name,
            cron=spec.cron,
            every_seconds=spec.every,
            time_zone=spec.time_zone,
            concurrency_policy=spec.concurrency_policy,
            suspended=spec.suspend,
            missions=world.catalog.started_by(name, spec),
            phase=status.phase,
            reason=status.reason,
            next=[slot.astimezone(ZoneInfo(spec.time_zone)).isoformat() for slot in coming.get(name, ())],
            latest_runs=[run for run in latest[name] if run in readable],
        )

    return list(map(shape, names))
