from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from runner.spec.kinds.agent import Agent, Model, Models
from runner.spec.kinds.base import Fields, Text
from runner.spec.problems import quoted

LEAD, REVIEWER = "lead", "reviewer"
OF_TEMPLATES = ("parameters", "roles", "without")


class Member(Fields):
    """An agent in a role."""

    agent: Text = Field(description="The name of an Agent.")
    role: Text = Field(
        default="implementer", description="Any label that plans can assign work to; `reviewer` judges."
    )
    model: Model | None = Field(default=None, description="In place of the agent's, and of the role's.")
    skills: list[Text] | None = Field(default=None, description="In place of the agent's.")
    mcp_servers: list[Text] | None = Field(default=None, description="In place of the agent's.")
    focus: str = Field(default="", description="What it attends to. The lead is told too.")


class Role(Agent):
    """Some of an Agent's fields."""

    @model_validator(mode="after")
    def _has_a_mind(self) -> Self:
        """It is only a part of one."""
        return self


@dataclass(frozen=True)
class ShownAs:
    """What an editor is told of a field that is checked later, so that no other spec pays for its type."""

    type: Any

    def __get_pydantic_json_schema__(self, schema: object, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return handler(TypeAdapter(self.type).core_schema)


class _Cast(Fields):
    template: Text | None = Field(default=None, description="The TeamTemplate that makes its agents.")
    parameters: dict[str, Any] = Field(default={}, description="Values for the template's parameters.")
    roles: Annotated[dict[str, dict[str, Any]], ShownAs(dict[str, Role])] = Field(
        default={}, description="By role: an Agent's fields, which go on top of the template's."
    )
    without: list[Text] = Field(default=[], description="The template's roles to leave out.")
    lead: Text = Field(default="", description="The name of the Agent that plans. Required, or `template`.")
    members: list[Member] = Field(
        default=[], description="At least one member that works, and at most one reviewer."
    )


class Conduct(Fields):
    """How a team works."""

    models: dict[Text, Annotated[Models, Field(min_length=1)]] = Field(
        default={}, description="By role, or `lead`: a model, or a list for the runner to choose from."
    )
    knowledge: bool = Field(
        default=False, description="Gives its agents the closest lessons of earlier runs."
    )
    plan_mode: Literal["manual", "auto"] = Field(
        default="manual", description="With `manual`, a plan waits for a person's approval."
    )
    max_rounds: int = Field(default=3, ge=1, description="The most rounds of planning, work and checks.")
    max_retries: int = Field(default=2, ge=0, description="How often a stopped agent starts afresh.")
    max_parallel: int = Field(default=4, ge=1, description="The most subtasks that run at once.")


class Team(Conduct, _Cast):
    """A lead that plans, members that do the work, and at most one reviewer that judges it."""

    model_config = ConfigDict(
        json_schema_extra={"if": {"required": ["template"]}, "else": {"required": ["lead", "members"]}}
    )

    channels: list[Text] | None = Field(
        default=None, description="The only Channels that announce its runs, whatever their `match.team`."
    )

    @field_validator("members")
    @classmethod
    def _can_work_together(cls, members: list[Member], info: ValidationInfo) -> list[Member]:
        for (agent, role), count in Counter((member.agent, member.role) for member in members).items():
            if count > 1:
                raise ValueError(f"{quoted(agent)} is listed twice as {quoted(role)}; remove one")
            if role == LEAD:
                raise ValueError(f"the role `lead` is the lead's own; give {quoted(agent)} another")
        reviewers = sum(member.role == REVIEWER for member in members)
        if reviewers > 1:
            raise ValueError(f"there are {reviewers} reviewers; keep one, and give the others another role")
        if reviewers == len(members) and not info.data.get("template"):
            raise ValueError("nobody does the work; add a member whose role is not reviewer")
        return members

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        """One with a template is checked again once that has filled it in."""
        if self.template:
            return self
        for name in filter(self.model_fields_set.__contains__, OF_TEMPLATES):
            raise ValueError(f"`{name}` needs a `template`; add one, or remove `{name}`")
        for name in ("lead", "members"):
            if not getattr(self, name):
                raise ValueError(f"`{name}` is missing; add it, or name a `template` such as coding")
        roles = list(dict.fromkeys([LEAD, *(member.role for member in self.members)]))
        for role in self.models.keys() - roles:
            raise ValueError(
                f"`models` names the role {quoted(role)}, which nobody has; use {', '.join(roles)}"
            )
        return self


class Subtask(Fields):
    """One part of a lead's plan."""

    id: str = Field(description="A short name, unique in the plan.")
    goal: str = Field(description="What to do.")
    role: str = Field(description="The role of the member that does it.")
    done_when: str = Field(default="", description="How to tell that it is finished.")
    after: list[str] = Field(default=[], description="The ids of subtasks that must finish first.")
