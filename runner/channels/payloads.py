"""The `data` of each event. Receivers rely on it: a field may be added, but never changed."""

from dataclasses import dataclass
from typing import Any

MAX_TEXT_CHARS = 2_000
MAX_ANSWER_CHARS = 20_000  # also for the text of a request
MAX_SUBJECT_BYTES = 32_000
MAX_STALLED = 50


@dataclass(frozen=True, kw_only=True)
class OfRun:
    run: str
    mission: str
    team: str | None
    labels: dict[str, str]
    goal: str


@dataclass(frozen=True, kw_only=True)
class Ended(OfRun):
    reason: str
    message: str
    answer: str
    branch: str | None
    pull_request: str | None
    cost_usd: float | None


@dataclass(frozen=True, kw_only=True)
class OfAgent(OfRun):
    agent: str
    task: str
    reason: str  # if it failed
    message: str


@dataclass(frozen=True, kw_only=True)
class OfSubtask(OfRun):
    subtask: str
    round: int
    role: str
    subtask_goal: str
    message: str  # its report, or why it failed


@dataclass(frozen=True, kw_only=True)
class Request:
    id: str
    type: str
    text: str  # what is asked, in words
    is_cut: bool  # the text is not all of it
    subject: dict[str, Any] | None  # None if it is too large
    why: str
    agent: str | None
    expires_at: str | None
    url: str | None = None  # of its pull request
    decision: str | None = None
    decided_by: str | None = None
    answer: str | None = None
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class OfRequest(OfRun):
    request: Request


@dataclass(frozen=True, kw_only=True)
class Stalled:
    file: str
    specs: list[str]  # each as Kind/name
    reason: str
    message: str


@dataclass(frozen=True, kw_only=True)
class OfSandbox:
    sandbox: str
    run: str | None
    machine: str
    image: str
    is_ended: bool


@dataclass(frozen=True, kw_only=True)
class Threshold:
    policy: str
    match: dict[str, Any]
    period: str
    percent: int
    spent: dict[str, float]  # of `usd`, `tokens` and `seconds`, those that the budget limits
    ceiling: dict[str, float]
    message: str


@dataclass(frozen=True, kw_only=True)
class Holds:
    query: str
    message: str  # its description
    row: dict[str, Any]  # without the first column


@dataclass(frozen=True, kw_only=True)
class Said:
    text: str


REQUESTED, REPLY, TEST = "approval.requested", "reply", "channel.test"
SHAPES: dict[str, type] = {
    "run.started": OfRun,
    **dict.fromkeys(("run.succeeded", "run.failed", "run.cancelled"), Ended),
    **dict.fromkeys(("agent.started", "agent.completed", "agent.failed"), OfAgent),
    **dict.fromkeys(("subtask.started", "subtask.completed", "subtask.failed"), OfSubtask),
    **dict.fromkeys((REQUESTED, "approval.decided"), OfRequest),
    "spec.stalled": Stalled,
    "budget.threshold": Threshold,
    "query.alert": Holds,
    **dict.fromkeys(("sandbox.stuck", "sandbox.leaked"), OfSandbox),
    REPLY: Said,
    TEST: Said,
}
