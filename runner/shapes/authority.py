"""Tokens and delegations."""

from typing import Annotated, Literal

from pydantic import Field

from runner.shapes.base import Given, Id, Shape
from runner.shapes.specs import Proposed

Scope = Literal["read", "submit", "approve", "signal", "control", "exec", "reconcile", "operations", "admin"]
Principal = Annotated[str, Field(pattern=r"^[^\s,/]+$", max_length=200)]
Names = Annotated[list[Annotated[str, Field(min_length=1, max_length=200)]], Field(max_length=200)]
MOST_HOURS = 168


class NewDelegation(Given):
    to: Principal
    right: Literal["read", "approve"] = Field(default="read", description="To approve includes to read.")
    hours: float = Field(default=24, gt=0, le=MOST_HOURS)


class Delegation(Shape):
    id: str
    run: str
    by: str
    to: str
    right: Literal["read", "approve"]
    at: str
    until: str


class Ceiling(Given):
    per: Literal["day", "month"] | None = None
    usd: float | None = Field(default=None, gt=0)
    tokens: int | None = Field(default=None, ge=1, le=10**15)


class NewToken(Given):
    """The fields of a Token, without its hash."""

    name: Id
    principal: Principal | None = Field(default=None, description="By default, its name.")
    scopes: list[Scope] = Field(default=["read"], min_length=1, max_length=20)
    missions: Names = Field(default=[])
    teams: Names = Field(default=[])
    budget: Ceiling = Ceiling()
    expires: str = Field(default="90d", max_length=50, description="A date, a time, a duration or `never`.")


class CreatedToken(Proposed):
    name: str
    secret: str | None = Field(description="It is stored nowhere, so a repeat of the request has none.")


class Token(Shape):
    name: str
    principal: str
    scopes: list[str]
    missions: list[str]
    teams: list[str]
    budget: dict[str, str | int | float | None]
    expires: str | None
    status: Literal["active", "expired", "revoked"]
    revoked_by: str | None
    revoked_at: str | None


class Revoking(Given):
    reason: Annotated[str, Field(max_length=2000)] | None = None
