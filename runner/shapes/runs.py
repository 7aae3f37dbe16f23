"""Runs, and what can be said to them."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from runner.shapes.base import Accepted, Given, Id, Limit, Shape

Phase = Literal["Pending", "Running", "Waiting", "Suspended", "Succeeded", "Failed", "Cancelled"]
Text = Annotated[str, Field(max_length=50_000, pattern=r"\S")]
Count = Annotated[str, Field(pattern=r"^[0-9]{1,9}$")]  # as a cursor
Moment = Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9:.]{2,12}Z?)?$")]


class TextMaterial(Given):
    name: str = Field(min_length=1, max_length=255)
    text: str = Field(max_length=10**8)


class Submission(Given):
    """Of a `mission`, or of a `team` with a `goal`."""

    mission: Id | None = None
    team: Id | None = None
    goal: Text | None = None
    inputs: dict[str, Any] = Field(default={})
    materials: list[TextMaterial] = Field(default=[], description="Other files go to /v1/runs/upload.")


class Submitted(Accepted):
    runs: list[str] = Field(description="One, or with `forEach`, one for each item.")


class Startable(Shape):
    kind: Literal["mission", "team"] = Field(description="The field of a submission that takes its name.")
    name: str
    goal: str | None = Field(description="A team takes the caller's.")
    done_when: str
    team: str | None
    input_schema: dict[str, Any] | None = Field(description="`required` has those that the spec leaves open.")
    output_schema: dict[str, Any] | None
    examples: list[dict[str, Any]] = Field(description="Whole submissions.")
    signals: list[str]
    items: list[str] = Field(description="With `forEach`: the missions that it starts.")
    route: str | None = Field(description="Its own, if it is published.")
    obstacle: str | None = Field(description="Why it cannot start now.")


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


class Step(Shape):
    """A subtask, or a lone agent's round."""

    round: int
    subtask: str
    goal: str
    role: str | None
    after: list[str]
    agent: str | None
    outcome: str | None
    attempts: int
    started_at: str | None
    finished_at: str | None
    cost_usd: float | None


class Wait(Shape):
    type: str = Field(description="An approval's type, `signal`, or `time`.")
    id: str | None = Field(description="Of the approval, or the signal's key.")
    until: str | None


class RunDetail(Run):
    goal: str
    inputs: dict[str, Any]
    answer: str
    output: Any
    files: list[str]
    artifacts: list[str]
    steps: list[Step]
    waits: list[Wait]
    events: int = Field(description="How many are pushed.")


class Branch(Shape):
    """A round, a plan, a subtask, an attempt or a review. A subtask is under the last that it waits for."""

    name: str
    outcome: str | None
    agent: str | None
    started_at: str | None
    finished_at: str | None
    cost_usd: float | None
    children: list["Branch"]


class Tree(Shape):
    run: str
    rounds: list[Branch]


class Conversation(Shape):
    task: str
    agent: str
    round: int
    is_finished: bool
    failure: str | None
    answer: str


class Turn(Shape):
    seq: int
    time: str
    task: str | None
    agent: str | None
    kind: Literal["told", "said", "call", "trouble"]
    title: str = Field(description="Of a call: its tool.")
    text: str
    output: str
    outcome: str | None


class Inputs(Shape):
    values: dict[str, Any] = Field(description="With the spec's own, the defaults and what was answered.")
    input_schema: dict[str, Any] | None
    missing: list[str]


class Material(Shape):
    name: str
    path: str = Field(description="In the workspace.")
    size: int
    digest: str


class Message(Given):
    text: Text


class SentMessage(Shape):
    text: str
    principal: str
    cause: str
    is_heard: bool = Field(description="Whether an agent has had it.")


class Value(Given):
    value: Any


class Signal(Shape):
    key: str
    awaited_until: str | None = Field(description="While an agent waits for it.")
    principal: str | None = Field(description="Who sent it, once it has come.")
    value: Any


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


class Events(Shape):
    items: list[Event]
    next: str | None = Field(description="The `cursor` of the next page, if there is one yet.")
    position: str = Field(description="The `cursor` or `Last-Event-ID` for all that comes after these.")


class LogLine(Shape):
    seq: int
    time: str
    speaker: str
    text: str


class RunFilter(Given):
    phase: Phase | None = None
    mission: Id | None = Field(default=None, description="With its `forEach` items.")
    team: Id | None = None
    schedule: Id | None = None
    owner: str | None = Field(default=None, max_length=250)
    label: str | None = Field(default=None, max_length=500, pattern="=", description="KEY=VALUE")
    since: Moment | None = Field(default=None, description="Started then or later: a date or a time in UTC.")
    before: Moment | None = Field(default=None, description="Started earlier.")


class RunSearch(RunFilter):
    """As a query has it, where all is text."""

    model_config = ConfigDict(strict=False)

    limit: Limit = 50
    cursor: str | None = Field(default=None, pattern=r"^[0-9TZ:.-]{20,30}_[A-Za-z0-9._-]{1,250}$")
