"""What every request passes first. It leaves `service` and `caller` in the request's state."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import NO_TOKEN
from runner.gateway.replies import refused

GUARDED = ("/v1/", "/mcp/", "/a2a/", "/metrics/")


class Guard:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        has_begun = False

        async def sending(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            scope["state"] = {"service": self._service}
            if f"{scope['path']}/".startswith(GUARDED):
                kind, _, secret = Headers(scope=scope).get("authorization", "").partition(" ")
                if kind.lower() != "bearer":
                    raise NO_TOKEN
                scope["state"]["caller"] = (await self._service.mirror.recent()).caller(secret.strip())
            return await self._app(scope, receive, sending)
        except Exception as error:
            if (refusal := Refusal.of(error)).code in ("internal", "unavailable"):
                self._service.log(f"{scope['method']} {scope['path']!r}: {error!r}")
            if not has_begun:
                await refused(refusal)(scope, receive, send)
