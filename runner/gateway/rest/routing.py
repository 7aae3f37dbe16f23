"""What routes share."""

from typing import Annotated, Any

from fastapi import Header, Request

from runner.api.service.callers import Caller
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


def of(request: Request) -> tuple[Service, Caller]:
    """No dependency of FastAPI's, each of which costs a request more than all of the guard."""
    state = request.scope["state"]
    return state["service"], state["caller"]


def needs(scope: Scope | None, status: int = 200) -> dict[str, Any]:
    """For the OpenAPI document, against which a test holds what the service checks."""
    return {"status_code": status, "openapi_extra": {"security": [{"token": [scope] if scope else []}]}}
