from typing import Any, Literal

from runner.spec.kinds.base import Fields
from runner.spec.kinds.team import Subtask


class Approval(Fields):
    run: str
    revision: str
    type: Literal["plan", "action", "question", "budget"]
    subject: dict[str, Any]
    digest: str
    decision: Literal["approved", "rejected"]
    answer: str | None = None
    plan: list[Subtask] | None = None
    reason: str | None = None
