"""Where services post. A signature proves each request, so they take no token."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from runner.api.service import receiving
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.channels.services.adapter import Adapter
from runner.gateway import bodies

ResultT = TypeVar("ResultT")


class _Patience:
    """For all that one request waits for, but its own body. Work that outlasts it goes on, for the retry."""

    def __init__(self, unfinished: set[asyncio.Task[Any]]) -> None:
        self._spent, self._unfinished = 0.0, unfinished

    async def of(
        self, work: Coroutine[Any, Any, ResultT], seconds: float = Adapter.answers_within
    ) -> ResultT:
        time = asyncio.get_running_loop().time
        began, task = time(), asyncio.create_task(work)
        await asyncio.wait([task], timeout=max(0, seconds - self._spent))
        self._spent += time() - began
        if task.done():
            return task.result()
        self._unfinished.add(task)
        task.add_done_callback(self._forget)
        raise Refusal("unavailable", "The repository is slow, and it is not stored yet.", receiving.AGAIN)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._unfinished.discard(task)
        if not task.cancelled():
            task.exception()  # the retry meets it again


def routes(service: Service) -> APIRouter:
    router, unfinished = APIRouter(prefix="/hooks"), set[asyncio.Task[Any]]()

    async def body_of(request: Request, *, is_mail: bool = False) -> bytes:
        limits = service.mirror.latest.gateway.limits
        limit = (limits.mail_bytes, "mailBytes") if is_mail else (limits.json_bytes, "jsonBytes")
        return await bodies.read(bodies.counted(request.receive, dict(request.headers.raw), *limit))

    @router.post("/channels/{name}")
    async def hook_of_channel(name: str, request: Request) -> Response:
        patience = _Patience(unfinished)
        adapter = await patience.of(receiving.adapter_for(service, name))
        body = await body_of(request, is_mail=bool(adapter.channel.mail))
        storing = receiving.receive(service, adapter, request.headers, body)
        answer = await patience.of(storing, adapter.answers_within)
        return JSONResponse(answer, adapter.accepted)

    @router.post("/forge")
    async def hook_of_forge(request: Request) -> Response:
        hearing = receiving.hear_forge(service, request.headers, await body_of(request))
        return JSONResponse({"woken": await _Patience(unfinished).of(hearing)}, 202)

    return router
