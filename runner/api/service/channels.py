"""Channels tell of all runs and name their recipients, so they are an admin's."""

import asyncio
from collections.abc import Callable

from runner.api.channels import looking, mending, trying
from runner.api.service import paging
from runner.api.service.acting import Act, result_of
from runner.api.service.callers import Caller
from runner.api.service.refusals import refusing
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.api.service.veil import Veil
from runner.models.messages import Json
from runner.reconcile.site import Site
from runner.run.deeds import Deed
from runner.shapes.base import Page
from runner.shapes.channels import Channel, ChannelDetail, ChannelTest, Delivery, Mended, Resolution, Retry


async def listed(service: Service, caller: Caller, limit: int, cursor: str | None) -> Page[Channel]:
    caller.require("admin")
    seen = await service.mirror.now()
    found = await asyncio.to_thread(looking.listed, seen.world)
    return paging.page((Veil.of(seen).shape(each) for each in found), lambda each: each.name, limit, cursor)


async def one(service: Service, caller: Caller, name: str) -> ChannelDetail:
    seen = await _having(service, caller, name)
    return Veil.of(seen).shape(await asyncio.to_thread(looking.one, seen.world, name))


async def deliveries(
    service: Service, caller: Caller, name: str, limit: int, cursor: str | None
) -> Page[Delivery]:
    seen = await _having(service, caller, name)

    def read() -> Page[Delivery]:
        waiting = seen.keep(("deliveries", name), lambda: looking.unfinished(seen.world, name))
        found = paging.page(waiting, looking.place_of, limit, cursor)
        return Page(
            items=[Veil.of(seen).shape(looking.shown(seen.world, each)) for each in found.items],
            next=found.next,
        )

    return await asyncio.to_thread(read)


async def test(service: Service, caller: Caller, name: str, key: str | None) -> ChannelTest:
    seen = await _having(service, caller, name)
    adapter = trying.adapter_for(seen.world, name)

    async def do(deed: Deed) -> Json:
        return (
            Veil.of(seen).shape(await trying.test(seen.observer.site, adapter, caller.principal)).model_dump()
        )

    act = Act(service, caller, key, "test channel", name, facts={"channel": name})
    return ChannelTest.model_validate(await act.outside(do))


async def retry(service: Service, caller: Caller, name: str, given: Retry, key: str | None) -> Mended:
    return await _mend(
        service,
        caller,
        name,
        key,
        "retry",
        given.model_dump(),
        lambda site: mending.retry(site, name, given.ids),
    )


async def resume(service: Service, caller: Caller, name: str, key: str | None) -> Mended:
    return await _mend(service, caller, name, key, "resume", {}, lambda site: mending.resume(site, name))


async def resolve(service: Service, caller: Caller, name: str, given: Resolution, key: str | None) -> Mended:
    def do(site: Site) -> Mended:
        return mending.resolve(site, name, given.ids, given.status, given.reason)

    return await _mend(service, caller, name, key, "resolve", given.model_dump(), do)


async def reset_cursor(service: Service, caller: Caller, name: str, key: str | None) -> Mended:
    return await _mend(service, caller, name, key, "reset", {}, lambda site: mending.reset_cursor(site, name))


async def _mend(
    service: Service,
    caller: Caller,
    name: str,
    key: str | None,
    verb: str,
    given: Json,
    do: Callable[[Site], Mended],
) -> Mended:
    await _having(service, caller, name)
    act = Act(service, caller, key, f"{verb} channel", [name, given], facts={"channel": name})
    return Mended.model_validate(result_of(await act.as_command(lambda site: do(site).model_dump())))


async def _having(service: Service, caller: Caller, name: str) -> Snapshot:
    caller.require("admin")
    seen = await service.mirror.now()
    with refusing("not_found"):
        await asyncio.to_thread(looking.require, seen.world, name)
    return seen
