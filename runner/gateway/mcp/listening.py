"""Subscriptions. One lives in its request, so it needs no session. Protocols before 2026-07-28 would."""

import asyncio
from contextlib import suppress
from dataclasses import replace

import mcp_types as types
from mcp.server import subscriptions
from mcp.server.context import ServerRequestContext
from mcp.server.subscriptions import ServerEvent

from runner.api.service import approvals
from runner.api.service.refusals import Refusal
from runner.gateway.mcp import reading, resources
from runner.gateway.mcp.tool import Call

MOST_URIS = 100
LOOK_SECONDS = 5  # a token or a delegation ends with no commit


async def listen(
    call: Call, context: ServerRequestContext, params: types.SubscriptionsListenRequestParams
) -> types.SubscriptionsListenResult:
    """It ends when the caller may no longer read one of its resources."""
    wanted, mirror = params.notifications, call.service.mirror
    if len(wanted.resource_subscriptions or ()) > MOST_URIS:
        raise Refusal("too_large", f"One stream takes at most {MOST_URIS} URIs.", "Open another.")
    bus, snapshot = subscriptions.InMemorySubscriptionBus(), await mirror.now()
    handler = subscriptions.ListenHandler(bus)

    async def watch(before: dict[ServerEvent, object]) -> None:
        nonlocal snapshot
        while True:
            snapshot = await mirror.after(snapshot, LOOK_SECONDS)
            now = await _marks(replace(call, caller=snapshot.still(call.caller)), wanted)
            for event in (each for each in now if now[each] != before[each]):
                await bus.publish(event)
            before = now

    watching = asyncio.create_task(watch(await _marks(call, wanted)))
    watching.add_done_callback(lambda _: handler.close())
    try:
        return await handler(context, params)
    finally:
        if not watching.cancel():
            with suppress(Refusal):
                watching.result()


async def _marks(call: Call, wanted: types.SubscriptionFilter) -> dict[ServerEvent, object]:
    """For each event, a value that changes when it is due."""
    service, caller = call.service, call.caller
    marks: dict[ServerEvent, object] = {subscriptions.ToolsListChanged(): caller.scopes}
    if wanted.resources_list_changed:
        marks[subscriptions.ResourcesListChanged()] = [run.id for run in (await reading.latest(call)).items]
    for uri in wanted.resource_subscriptions or ():
        event = subscriptions.ResourceUpdated(uri)
        match resources.resolve(uri)[1]:
            case {"run": run}:
                marks[event] = (await service.run(caller, run))[1].journal
            case {"request": request}:
                marks[event] = await approvals.get(service, caller, request)
            case _:
                marks[event] = service.mirror.latest.world.specs.commit
    return marks
