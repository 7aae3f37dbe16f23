"""The route /mcp. The SDK takes half a second to import, so that waits for the first request."""

import asyncio
from importlib import import_module

from fastapi import APIRouter
from starlette.types import ASGIApp, Receive, Scope, Send

from runner.api.service.service import Service


class _Front:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._endpoint: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._endpoint:
            http = await asyncio.to_thread(import_module, "runner.gateway.mcp.http")
            self._endpoint = http.Endpoint(self._service)
        await self._endpoint(scope, receive, send)


def routes(service: Service) -> APIRouter:
    router = APIRouter()
    router.add_route("/mcp", _Front(service), ["POST"], name="mcp")  # type: ignore[arg-type]
    return router
