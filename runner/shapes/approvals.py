"""Requests that wait for a person, and decisions on them."""

from typing import Annotated, Any, Literal

from pydantic import Field

from runner.shapes.base import Given, Shape

Words = Annotated[str, Field(max_length=50_000)]


class Approval(Shape):
    id: str
    run: str
    type: str
    subject: dict[str, Any]
    digest: str = Field(description="Of all that is asked.")
    agent: str | None
    why: str
    url: str | None = Field(description="Of its pull request.")
    expires_at: str | None
    quorums: list[str] = Field(description="Who must approve.")
    holdup: str | None = Field(description="Why what was decided so far is not enough.")


class Decision(Given):
    decision: Literal["approved", "rejected"]
    reason: Words | None = None
    answer: Words | dict[str, Any] | list[Any] | None = None
    plan: list[dict[str, Any]] | None = Field(default=None, description="Subtasks, in place of the lead's.")
    happened: bool | None = None
    output: Any = None
    receipt: Words | None = None
