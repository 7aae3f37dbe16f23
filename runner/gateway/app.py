"""Puts the fronts together."""

import asyncio
from importlib import import_module
from importlib.metadata import version
from typing import Any

import orjson
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from runner.api.service.refusals import STATUSES, Refusal
from runner.api.service.service import Service
from runner.gateway import FRONTS, metrics, rest
from runner.gateway.guard import Guard
from runner.gateway.replies import refused
from runner.gateway.rest import missions
from runner.gateway.shortcut import Shortcut
from runner.gateway.signin.link import Link
from runner.gateway.streams import Streams
from runner.shapes.base import Code, Failure

_TOKEN = {
    "type": "http",
    "scheme": "bearer",
    "description": "The secret of a Token spec. Each route names the scope that it takes.",
}
_SCHEMAS = "#/components/schemas/"
# Given as a `model`, it would get the media type of each route's own reply.
_FAILURE = {"content": {"application/json": {"schema": {"$ref": f"{_SCHEMAS}Failure"}}}}


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["securitySchemes"] = {"token": _TOKEN}
        failure = Failure.model_json_schema(ref_template=_SCHEMAS + "{model}")
        document["components"]["schemas"] |= {**failure.pop("$defs"), "Failure": failure}
        return document


def rest_app() -> FastAPI:
    """All that the OpenAPI document describes."""
    app = _Api(
        title="runner",
        version=version("gitops-runner"),
        openapi_url=None,  # merged specs add to it; and so no page of docs, which would come from a CDN
        redirect_slashes=False,
        responses={"4XX": _FAILURE, "5XX": _FAILURE},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={RequestValidationError: _invalid, HTTPException: _unrouted},
    )
    for area in rest.AREAS:
        app.include_router(import_module(f"{rest.__name__}.{area}").router, prefix="/v1")
    app.include_router(metrics.router)
    return app


def app_for(service: Service) -> FastAPI:
    app = rest_app()

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi() -> Response:
        snapshot = await service.mirror.now()

        def encoded() -> bytes:
            return orjson.dumps(missions.with_published(app.openapi(), snapshot.catalog))

        return Response(
            await asyncio.to_thread(snapshot.keep, "openapi", encoded), media_type="application/json"
        )

    for front in FRONTS:
        app.include_router(import_module(f"runner.gateway.{front}").routes(service), include_in_schema=False)
    app.state.streams, app.state.meters = Streams(), metrics.Meters()
    app.state.link = Link(service.mirror.latest.observer.site.user)
    app.add_middleware(Shortcut)  # what is added later comes first
    app.add_middleware(Guard, service=service, streams=app.state.streams, meters=app.state.meters)
    return app


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    if isinstance(error.body, bytes):  # FastAPI has not taken it for JSON
        advice = "Send it with `Content-Type: application/json`."
        return refused(Refusal("unsupported_media_type", "The body must be JSON.", advice))
    return refused(Refusal.invalid(error.errors(), "/openapi.json has the schema."))


async def _unrouted(request: Request, error: HTTPException) -> Response:
    if isinstance(error.__cause__, Refusal):  # which FastAPI met while it read the body
        return refused(error.__cause__)
    if error.status_code == 404:  # the guard answers a browser with a page
        raise Refusal("not_found", "There is nothing at this address.")
    code: Code = next(
        (code for code, status in STATUSES.items() if status == error.status_code), "invalid_request"
    )
    response = refused(Refusal(code, f"{error.detail}."))
    response.headers.update(error.headers or {})
    return response
