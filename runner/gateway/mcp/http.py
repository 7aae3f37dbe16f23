"""Streamable HTTP with no sessions, so that any replica can answer any request."""

import sys
from contextlib import suppress

import orjson
from mcp.server.context import ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from runner.api.service.callers import Caller
from runner.api.service.service import Service
from runner.gateway.mcp.server import server_for
from runner.gateway.mcp.waiting import wait_for_run


class Endpoint:
    """The guard has checked the token, Host, Origin and the body."""

    def __init__(self, service: Service) -> None:
        self._server = server_for(service, _caller)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = await Request(scope, receive).body()
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        # One for each request, so that its tasks end with it. Only a wait streams: a stream is cut when
        # the server stops, while a write gets the time to finish and be answered.
        manager = StreamableHTTPSessionManager(
            self._server,
            json_response=not _is_wait(body),
            stateless=True,
            max_request_body_size=sys.maxsize,
        )
        async with manager.run():
            await manager.handle_request(scope, again, send)


def _is_wait(body: bytes) -> bool:
    """As a stream, it counts towards the caller's limit on those."""
    with suppress(ValueError, KeyError, TypeError):
        return bool(orjson.loads(body)["params"]["name"] == wait_for_run.name)
    return False


async def _caller(context: ServerRequestContext) -> Caller:
    assert context.request
    caller: Caller = context.request.scope["state"]["caller"]
    return caller
