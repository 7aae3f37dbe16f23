"""Requests that wait for a person, and decisions on them."""

from typing import Annotated, Any, Literal

from pydantic import Field

from runner.shapes.base import Given, Shape

Words = Annotated[str, Field(max_length=50_000)]
Digest = Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
RequestType = Literal["plan", "action", "question", "file", "budget", "effect"]


class Vote(Shape):
    principal: str
    at: str
    said: dict[str, Any] = Field(description="Votes add up only if they say the same, beside `reason`.")


class Outcome(Shape):
    decision: Literal["approved", "rejected", "expired", "withdrawn"]
    principal: str | None
    source: str | None
    approvers: list[str]
    reason: str | None
    answer: str | None
    plan: list[dict[str, Any]] | None
    happened: bool | None
    output: str | None
    receipt: str | None
    journalled_at: str | None = Field(description="Null until a pass has acted on it.")


class Approval(Shape):
    id: str
    run: str
    mission: str
    team: str | None
    type: str
    subject: dict[str, Any]
    digest: str = Field(description="Of all that is asked.")
    agent: str | None
    why: str
    url: str | None = Field(description="Of its pull request.")
    requested_at: str
    expires_at: str | None
    quorums: list[str] = Field(description="Who must approve.")
    holdup: str | None = Field(description="Why what was decided so far is not enough.")
    votes: list[Vote] = Field(description="Each principal's latest, until the decision is journalled.")
    may_decide: bool = Field(description="Whether this caller may, now.")
    outcome: Outcome | None


class ApprovalFilter(Shape):
    run: str | None = None
    type: RequestType | None = None
    mission: str | None = None
    team: str | None = None
    may_decide: bool | None = None


class Decision(Given):
    decision: Literal["approved", "rejected"]
    digest: Digest | None = Field(default=None, description="That you saw. If the request's differs, 409.")
    reason: Words | None = None
    answer: Words | dict[str, Any] | list[Any] | None = None
    plan: list[dict[str, Any]] | None = Field(default=None, description="Subtasks, in place of the lead's.")
    happened: bool | None = None
    output: Any = None
    receipt: Words | None = None
