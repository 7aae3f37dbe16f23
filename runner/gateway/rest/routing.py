"""What routes share."""

from typing import Annotated, Any

from fastapi import Header, Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute

from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.spec.kinds.token import Scope

Key = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        pattern=r"^[ -~]{1,200}$",
        description="The same key and arguments give the same result, and other arguments 409.",
    ),
]
# The schema of a stream is that of each server-sent event in it.
FRAME = {
    "type": "object",
    "required": ["data"],
    "properties": {field: {"type": "string"} for field in ("event", "id", "data")},
}
_QUERIES: dict[object, set[str]] = {}  # the names that each route's function takes


def of(request: Request) -> tuple[Service, Caller]:
    """No dependency of FastAPI's, each of which costs a request more than all of the guard."""
    scope = request.scope
    if scope["query_string"] and scope["path"].startswith("/v1/"):
        _require_known(request, scope["route"])
    return scope["state"]["service"], scope["state"]["caller"]


def needs(scope: Scope | None, status: int = 200) -> dict[str, Any]:
    """For the OpenAPI document, against which a test holds what the service checks."""
    return {"status_code": status, "openapi_extra": {"security": [{"token": [scope] if scope else []}]}}


def _require_known(request: Request, route: APIRoute) -> None:
    """FastAPI passes over a parameter that it does not know, so a misspelt filter would filter nothing."""
    if (known := _QUERIES.get(route.endpoint)) is None:
        fields = get_flat_params(route.dependant)
        others = [*route.dependant.path_params, *route.dependant.header_params]
        known = _QUERIES[route.endpoint] = {each.alias for each in fields} - {each.alias for each in others}
    for name in request.query_params.keys() - known:
        advice = f"It takes {', '.join(sorted(known)) or 'none'}."
        raise Refusal("invalid_request", f"The route has no parameter {name[:50]!r}.", advice)
