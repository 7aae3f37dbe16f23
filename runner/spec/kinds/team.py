from collections import Counter
from typing import Literal

from pydantic import Field, field_validator

from runner.spec.kinds.base import Fields, Text
from runner.spec.problems import quoted

REVIEWER = "reviewer"


class Member(Fields):
    """An agent in a role."""

    agent: Text = Field(description="The name of an Agent.")
    role: Text = Field(
        default="implementer", description="Any label that plans can assign work to; `reviewer` judges."
    )


class Team(Fields):
    """A lead that plans, members that do the work, and at most one reviewer that judges it."""

    lead: Text = Field(description="The name of the Agent that plans.")
    members: list[Member] = Field(description="At least one member that works, and at most one reviewer.")
    plan_mode: Literal["manual", "auto"] = Field(
        default="manual", description="With `manual`, a plan waits for a person's approval."
    )
    max_rounds: int = Field(default=3, ge=1, description="The most rounds of planning, work and checks.")
    max_retries: int = Field(default=2, ge=0, description="How often a stopped agent starts afresh.")
    max_parallel: int = Field(default=4, ge=1, description="The most subtasks that run at once.")

    @field_validator("members")
    @classmethod
    def _can_work_together(cls, members: list[Member]) -> list[Member]:
        for member, count in Counter(members).items():
            if count > 1:
                raise ValueError(
                    f"{quoted(member.agent)} is listed twice as {quoted(member.role)}; remove one"
                )
        reviewers = sum(member.role == REVIEWER for member in members)
        if reviewers > 1:
            raise ValueError(f"there are {reviewers} reviewers; keep one, and give the others another role")
        if reviewers == len(members):
            raise ValueError("nobody does the work; add a member whose role is not reviewer")
        return members


class Subtask(Fields):
    """One part of a lead's plan."""

    id: str = Field(description="A short name, unique in the plan.")
    goal: str = Field(description="What to do.")
    role: str = Field(description="The role of the member that does it.")
    done_when: str = Field(default="", description="How to tell that it is finished.")
    after: list[str] = Field(default=[], description="The ids of subtasks that must finish first.")
