"""Runs, and what can be said to them."""

from typing import Annotated, Any, Literal

from pydantic import Field

from runner.shapes.base import Accepted, Given, Id, Shape

Phase = Literal["Pending", "Running", "Waiting", "Suspended", "Succeeded", "Failed", "Cancelled"]
Text = Annotated[str, Field(max_length=50_000, pattern=r"\S")]


class Submission(Given):
    """Of a `mission`, or of a `team` with a `goal`."""

    mission: Id | None = None
    team: Id | None = None
    goal: Text | None = None
    inputs: dict[str, Any] = Field(default={})


class Submitted(Accepted):
    runs: list[str] = Field(description="One, or with `forEach`, one for each item.")


class Run(Shape):
    id: str
    mission: str
    team: str | None
    owner: str | None
    phase: Phase
    reason: str
    message: str
    labels: dict[str, str]
    revision: str
    started_at: str
    finished_at: str | None
    cost_usd: float | None
    input_tokens: int
    output_tokens: int
    branch: str | None
    pull_request: str | None
    waits_for: list[str] = Field(description="The ids of its open approvals.")


class RunDetail(Run):
    goal: str
    inputs: dict[str, Any]
    answer: str
    output: Any
    files: list[str]
    artifacts: list[str]
    events: int = Field(description="How many are pushed.")


class Message(Given):
    text: Text


class Order(Given):
    reason: Annotated[str, Field(max_length=2000)] | None = None


class Event(Shape):
    run: str
    seq: int
    time: str
    type: str
    task: str | None
    agent: str | None
    data: dict[str, Any]


class RunFilter(Shape):
    phase: Phase | None = None
    mission: str | None = None
    team: str | None = None
