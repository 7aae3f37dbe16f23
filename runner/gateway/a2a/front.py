"""The routes of A2A, and the sending of push notifications for as long as the server runs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

from fastapi import APIRouter

from runner.api.service.service import Service
from runner.gateway.assisting import Lazy

CARDS = ("/.well-known/agent-card.json", "/.well-known/agent.json")


def routes(service: Service) -> APIRouter:
    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        pushing = asyncio.create_task(_push(service))
        yield
        pushing.cancel()

    router, endpoint = APIRouter(lifespan=lifespan), Lazy(service, "runner.gateway.a2a.http")
    router.add_route("/a2a", endpoint, ["POST"], name="a2a")  # type: ignore[arg-type]
    for path in CARDS:
        router.add_route(path, endpoint, ["GET"], name="agent_card")  # type: ignore[arg-type]
    return router


async def _push(service: Service) -> None:
    """Until Settings allows a host, it costs no import and no look at the remote."""
    while not service.mirror.latest.gateway.push_hosts:
        await asyncio.sleep(1)
    pushing = await asyncio.to_thread(import_module, "runner.gateway.a2a.pushing")
    await pushing.Pusher(service).keep_pushing()
