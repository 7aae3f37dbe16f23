"""Takes the two reads that are asked for most past FastAPI, whose routing and parsing cost more than they do.

It is behind the guard and calls what the routes call. Whatever is not plainly valid is left to them.
"""

import re
from functools import lru_cache
from urllib.parse import parse_qsl

from fastapi.routing import APIRoute
from pydantic import ValidationError
from starlette.types import ASGIApp, Receive, Scope, Send

from runner.api.service import runs
from runner.gateway.rest.runs import router
from runner.shapes.runs import RunSearch

LONGEST_QUERY = 1000
_PATH = re.compile(r"/v1/runs(?:/([a-z0-9][A-Za-z0-9._]{0,100}-[A-Za-z0-9._-]{1,140}))?")
_ROUTES = {each.name: each for each in router.routes if isinstance(each, APIRoute)}


class Shortcut:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (found := scope.get("method") == "GET" and _PATH.fullmatch(scope["path"])):
            return await self._app(scope, receive, send)
        service, caller, query = scope["state"]["service"], scope["state"]["caller"], scope["query_string"]
        if found[1] and not query:
            scope["route"] = _ROUTES["get_run"]
            body = await runs.encoded_detail(service, caller, found[1])
        elif not found[1] and len(query) <= LONGEST_QUERY and (wanted := _search(query)):
            scope["route"] = _ROUTES["list_runs"]
            body = await runs.encoded_page(service, caller, wanted, wanted.limit, wanted.cursor)
        else:
            return await self._app(scope, receive, send)
        headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": body})


@lru_cache(maxsize=1000)
def _search(query: bytes) -> RunSearch | None:
    try:
        return RunSearch.model_validate(dict(parse_qsl(query.decode("latin-1"), keep_blank_values=True)))
    except ValidationError:
        return None
