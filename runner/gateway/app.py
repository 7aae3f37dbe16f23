"""Puts the fronts together."""

from importlib import import_module
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from runner.api.service.refusals import STATUSES, Refusal
from runner.api.service.service import Service
from runner.gateway import FRONTS, rest
from runner.gateway.guard import Guard
from runner.gateway.replies import refused
from runner.shapes.base import Code, Failure


def app_for(service: Service) -> FastAPI:
    app = FastAPI(
        title="runner",
        version=version("gitops-runner"),
        openapi_url="/openapi.json",
        docs_url=None,  # its page comes from a CDN
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": Failure}, "5XX": {"model": Failure}},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={RequestValidationError: _invalid, HTTPException: _unrouted},
    )
    for area in rest.AREAS:
        app.include_router(import_module(f"{rest.__name__}.{area}").router, prefix="/v1")
    for front in FRONTS:
        app.include_router(import_module(f"runner.gateway.{front}").routes(service), include_in_schema=False)
    app.add_middleware(Guard, service=service)
    return app


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    faults = (f"{'.'.join(map(str, each['loc']))[:200]}: {each['msg']}." for each in error.errors()[:10])
    return refused(Refusal("invalid_request", " ".join(faults), "/openapi.json has the schema."))


async def _unrouted(request: Request, error: HTTPException) -> Response:
    code: Code = next(
        (code for code, status in STATUSES.items() if status == error.status_code), "invalid_request"
    )
    response = refused(Refusal(code, f"{error.detail}."))
    response.headers.update(error.headers or {})
    return response
