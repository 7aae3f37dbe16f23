"""Schedules, cards, and questions about the past."""

from typing import Annotated, Any, Literal

from pydantic import Field

from runner.shapes.base import Accepted, Given, Shape

Words = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]
CardKind = Literal["memory", "lesson", "pitfall"]


class Schedule(Shape):
    name: str
    cron: str | None
    every_seconds: float | None
    time_zone: str
    concurrency_policy: str
    suspended: bool
    missions: list[str]
    phase: str
    reason: str
    next: list[str] = Field(description="Its coming slots, in its time zone.")
    latest_runs: list[str]


class Triggered(Accepted):
    runs: list[str]


class Card(Shape):
    id: str
    run: str
    kind: str
    namespace: str
    key: str
    text: str
    owner: str = Field(description="The team or the agent.")
    mission: str
    agent: str
    at: str
    expires_at: str
    caller: str = Field(description="Who submitted its run. Until it is reviewed, only their runs read it.")
    unreviewed: bool
    reviewed_by: str


class Among(Shape):
    """Which runs a question is about."""

    team: list[Words] = Field(default=[], max_length=50)
    mission: list[Words] = Field(default=[], max_length=50)
    label: list[Words] = Field(default=[], max_length=50, description="NAME=VALUE.")
    since: Words | None = Field(default=None, description="Such as 7d, 2027-03 or 2027-03-14T09:30.")
    until: Words | None = None


class CostQuestion(Among):
    by: list[Words] = Field(default=["mission"], max_length=5, description="As for `runner costs --by`.")


class Sums(Shape):
    runs: int
    succeeded: int
    calls: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost_usd: float | None
    saved_usd: float | None
    estimated_calls: int
    estimated_usd: float
    unpriced_calls: int


class CostGroup(Sums):
    keys: dict[str, str | None]


class Costs(Shape):
    groups: list[CostGroup]
    total: Sums


class Budget(Shape):
    budget: str = Field(description="A run's id, or Policy/NAME.")
    match: dict[str, Any]
    period: str | None
    ceiling: dict[str, Any]
    spent: dict[str, Any]
    held: dict[str, Any]
    left: dict[str, Any]


class PendingCost(Shape):
    id: str
    run: str
    time: str
    provider: str | None
    model: str | None
    tokens: int | None
    cost_usd: float | None


class Bill(Given):
    reason: Words
    receipt: Words = Field(description="Where the figure is from.")
    usd: float | None = Field(default=None, ge=0, le=1e9)
    input_tokens: int | None = Field(default=None, ge=0, le=10**12)
    output_tokens: int = Field(default=0, ge=0, le=10**12)


class Range(Shape):
    expected: float
    low: float
    high: float
    coverage: float


class Estimate(Shape):
    text: str
    usd: Range | None
    tokens: Range | None
    runs: list[str] = Field(description="Those that it rests on.")


class Span(Shape):
    parent: int | None = Field(description="The place in the list of the span that holds it.")
    kind: str
    name: str
    seq: int
    start: str
    end: str
    agent: str | None
    task: str | None
    outcome: str | None
    is_open: bool
    detail: str
    cost_usd: float | None


class Timeline(Shape):
    run: str
    spans: list[Span]


class Report(Shape):
    html: str = Field(description="A whole page, with no script.")


class QualityQuestion(Among):
    by: list[Words] = Field(default=["team"], max_length=5, description="As for `runner quality --by`.")
    min_runs: int = Field(default=20, ge=1, le=10**9)
    min_success: float = Field(default=0.8, ge=0, le=1)
    min_first_review: float | None = Field(default=None, ge=0, le=1)
    max_rounds: float | None = Field(default=None, ge=1, le=10**9)
    min_merged: float | None = Field(default=None, ge=0, le=1)
    max_reverted: float = Field(default=0.1, ge=0, le=1)
    max_false_claims: float = Field(default=0.05, ge=0, le=1)
    max_risks: int = Field(default=0, ge=0, le=10**9)


class Criterion(Shape):
    name: str
    limit: float
    value: float | None
    is_met: bool


class Quality(Shape):
    go: bool
    criteria: list[Criterion]
    total: dict[str, Any]
    groups: list[dict[str, Any]]
    contradictions: list[dict[str, str]]
    risks: list[dict[str, str]] = Field(description="Of the specs. Only for an admin.")


class Column(Shape):
    name: str
    type: str
    description: str


class View(Shape):
    name: str
    description: str
    columns: list[Column]


class SavedQuery(Shape):
    name: str
    description: str | None
    parameters: dict[str, Any] = Field(description="The schema of each.")
    public: bool


class Values(Given):
    parameters: dict[str, Any] = Field(default={}, description="Each is bound to `$name`.")


class Sql(Values):
    sql: str = Field(min_length=1, max_length=100_000, description="One SELECT.")


class Table(Shape):
    columns: list[str]
    types: list[str]
    rows: list[list[Any]]


class PublicTable(Table):
    at: str = Field(description="When it was worked out.")
