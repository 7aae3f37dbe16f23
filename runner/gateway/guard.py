"""What every request passes first. It leaves `service` and `caller` in the request's state."""

import asyncio
import time
from urllib.parse import urlencode

from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.gateway.admission import PROBES, Visit
from runner.gateway.console.view import View
from runner.gateway.metrics import Meters
from runner.gateway.replies import SAFETY, refused
from runner.gateway.streams import Streams

_STREAM = b"text/event-stream"
_SAFETY = list(SAFETY.items())


class Guard:
    def __init__(self, app: ASGIApp, service: Service, streams: Streams, meters: Meters) -> None:
        self._app, self._service, self._streams, self._meters = app, service, streams, meters

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        visit = Visit(self._service, scope)
        reply = _Reply(visit, send, self._streams, self._meters)
        try:
            if visit.area not in PROBES or not visit.is_read:
                receive = await visit.admit(receive)
                # Before anything is done, since the stream may tell of a write.
                if visit.accepts(_STREAM):
                    reply.require_room()
            scope.setdefault("state", {}).update(service=self._service, caller=visit.caller)
            await self._app(scope, receive, reply.send)
        except asyncio.CancelledError:
            if not self._streams.remove(reply.request):
                raise
            reply.request.uncancel()
            await reply.finish()
        except ClientDisconnect:
            pass
        except Exception as error:
            response = await self._answer(visit, error)
            if not reply.has_begun:
                await response(scope, receive, reply.send)
            elif reply.is_stream:
                await reply.finish()
        finally:
            if reply.is_stream:
                self._streams.remove(reply.request)
        return None

    async def _answer(self, visit: Visit, error: Exception) -> Response:
        while isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:
            error = error.exceptions[0]
        scope = visit.scope
        # Not the path, into which anybody can put anything.
        refusal = self._service.refusal_of(_route(scope), error)
        if refusal.code == "unauthenticated" and visit.is_browsing:
            wanted = b"?".join(filter(None, [scope["raw_path"], scope["query_string"]]))
            return RedirectResponse(f"/signin?{urlencode({'next': wanted if visit.is_read else '/'})}", 303)
        if visit.is_browsing and visit.caller:
            scope.setdefault("state", {}).update(service=self._service, caller=visit.caller)
            return await View(Request(scope)).refused(refusal)
        return refused(refusal)


class _Reply:
    """On its way out. A stream lasts only as long as the caller's right to it."""

    __slots__ = (
        *("_is_done", "_meters", "_send", "_started", "_streams", "_visit"),
        *("has_begun", "is_stream", "request"),
    )

    def __init__(self, visit: Visit, send: Send, streams: Streams, meters: Meters) -> None:
        request = asyncio.current_task()
        assert request
        self._visit, self._send, self._streams, self._meters = visit, send, streams, meters
        self.request, self._started = request, time.perf_counter()
        self.has_begun = self.is_stream = self._is_done = False

    def require_room(self) -> None:
        self._streams.require_room(self._visit.who, self._visit.service.mirror.latest.gateway.limits.streams)

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._begin(message)
        elif self.is_stream and not await self._is_still_allowed():
            self._streams.end(self.request)
            return await asyncio.sleep(0)  # where the cancelling arrives
        else:
            self._is_done = not message.get("more_body")
        return await self._send(message)

    async def finish(self) -> None:
        if not self._is_done:
            await self._send({"type": "http.response.body"})

    def _begin(self, message: Message) -> None:
        headers = message.get("headers", ())
        own = dict(headers)
        if own.get(b"content-type", b"").startswith(_STREAM):
            # A command has begun by now, and has a limit of its own.
            if self._visit.is_read or self._visit.area != "v1":
                self.require_room()
            self.is_stream = True
            self._streams.add(self.request, self._visit.who)
        lacking = (
            _SAFETY if own.keys().isdisjoint(SAFETY) else [each for each in _SAFETY if each[0] not in own]
        )
        message["headers"], self.has_begun = [*headers, *lacking], True
        self._meters.note(_route(self._visit.scope), message["status"], time.perf_counter() - self._started)

    async def _is_still_allowed(self) -> bool:
        try:
            return not self._visit.caller or bool(
                self._visit.caller_in(await self._visit.service.mirror.recent())
            )
        except Refusal:
            return False


def _route(scope: Scope) -> str:
    return str(getattr(scope.get("route"), "name", "none"))
