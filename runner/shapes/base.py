"""The shapes that all routes share."""

from typing import Annotated, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

ItemT = TypeVar("ItemT")
# Each names a folder or a file on the state branch.
Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=250)]
Limit = Annotated[int, Field(ge=1, le=200)]
Code = Literal[
    "invalid_request", "unauthenticated", "forbidden", "read_only", "not_found", "method_not_allowed",
    "conflict", "idempotency_conflict", "in_progress", "gone", "too_large", "unsupported_media_type",
    "bad_host", "rate_limited", "internal", "unavailable",
]  # fmt: skip


class Given(BaseModel):
    """The body of a request. Nothing is coerced, and no unknown field is let through."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Shape(BaseModel):
    """Of a reply. A later server may add fields."""


class Fault(Shape):
    code: Code
    message: str
    suggestion: str = ""


class Failure(Shape):
    error: Fault


class Page(Shape, Generic[ItemT]):
    items: list[ItemT]
    next: str | None = Field(default=None, description="The `cursor` of the next page, if there is one.")


class Accepted(Shape):
    """It is pushed. A runner acts on it in its next pass."""

    deed: str = Field(description="The id of the signed record.")
    at: str
    run: str | None = None


class Identity(Shape):
    principal: str
    token: str | None
    scopes: list[str]
    missions: list[str]
    teams: list[str]
    expires: str | None
    read_only: bool
