"""The SDK's JSON-RPC binding, and the public card."""

import logging

from a2a.server.context import ServerCallContext
from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.server.routes.common import DefaultServerCallContextBuilder
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from runner.api.service.service import Service
from runner.gateway.a2a import cards
from runner.gateway.a2a.handler import Handler
from runner.gateway.replies import refused

# It would log the requests that it cannot parse, with any credentials in them.
logging.getLogger("a2a").addHandler(logging.NullHandler())
logging.getLogger("a2a").propagate = False


class _Contexts(DefaultServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        context = super().build(request)
        context.state["request"] = request
        return context


class Endpoint:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._dispatcher = JsonRpcDispatcher(Handler(service), _Contexts(), enable_v0_3_compat=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, response = Request(scope, receive), Response()
        if request.method == "POST":
            response = await self._dispatcher.handle_requests(request)
            if refusal := scope["state"].get("refusal"):
                response = refused(refusal)
        else:
            card = cards.public(self._service, await self._service.mirror.now(), request.headers["host"])
            response = JSONResponse(agent_card_to_dict(card))
        await response(scope, receive, send)
