from typing import Literal

from runner.spec.kinds.base import Fields

REVIEWER = "reviewer"


class Member(Fields):
    agent: str
    role: str = "implementer"


class Team(Fields):
    lead: str
    members: list[Member]
    plan_mode: Literal["manual", "auto"] = "manual"
    max_rounds: int = 3
    max_retries: int = 2
    max_parallel: int = 4


class Subtask(Fields):
    """One part of a lead's plan."""

    id: str
    goal: str
    role: str
    done_when: str = ""
    after: list[str] = []
