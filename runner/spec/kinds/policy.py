from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from runner.spec.kinds.base import (
    Fields,
    Filled,
    Login,
    Name,
    Patterns,
    PublicKey,
    RequestType,
    Seconds,
    Verbatim,
    one_or_more,
)
from runner.spec.kinds.research import WebHosts
from runner.spec.kinds.secret import Scope
from runner.spec.problems import quoted


class RunMatch(Filled):
    """Which runs. All that is given must match, and `*` stands for any text."""

    team: Patterns | None = Field(default=None, description="The mission's team.")
    labels: dict[str, Patterns] = Field(default={}, description="The mission's labels.")


class AgentMatch(RunMatch):
    """Which agents. All that is given must match, and `*` stands for any text."""

    agent: Patterns | None = Field(default=None, description="The agent that calls.")


class CallMatch(RunMatch):
    """Which calls. All that is given must match, and `*` stands for any text."""

    tool: Patterns | None = Field(default=None, description="A tool, by the name that agents see.")
    arguments: dict[str, Patterns] = Field(default={}, description="Arguments, by name.")
    path: Patterns | None = Field(
        default=None, description="Gitignore-style patterns of the files that the call names or changes."
    )
    agent: Patterns | None = Field(default=None, description="The agent that calls.")


class RequestMatch(CallMatch):
    """Which requests. All that is given must match, and `*` stands for any text."""

    type: Annotated[list[RequestType], one_or_more(RequestType)] | None = Field(
        default=None, description="The type of request."
    )

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        if (self.tool or self.arguments) and self.type and not {"action", "effect"} & set(self.type):
            raise ValueError("only an action or an effect has a tool and arguments; remove those, or `type`")
        return self


class Rule(Filled):
    """What happens to the calls that match."""

    match: CallMatch = Field(default=CallMatch.unset(), description="Every call, if unset.")
    decision: Literal["allow", "requireApproval", "deny"] = Field(
        description="`allow` also lifts a Tool's `approval: required`."
    )
    reason: str = Field(default="", description="Told to the agent, or to whoever approves.")


class Approvers(Filled):
    """Who decides the requests that match. With `from` or `count`, each must prove who they are."""

    match: RequestMatch = Field(default=RequestMatch.unset(), description="Every request, if unset.")
    from_: Annotated[list[Login], one_or_more(str)] | None = Field(
        default=None,
        alias="from",
        min_length=1,
        description="Forge logins, or names under `signers` or `identities`.",
    )
    count: int | None = Field(default=None, ge=1, description="How many of them; 1 if only `from` is given.")
    expires: Seconds | None = Field(default=None, description="How long the request stays open.")

    @property
    def needed(self) -> int:
        return self.count or (1 if self.from_ else 0)

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.from_ and self.needed > len({name.lower() for name in self.from_}):
            raise ValueError("`count` is more than the people in `from`; lower it, or name more people")
        return self


class SharedBudget(Filled):
    """The ceiling on what the runs that match spend together."""

    match: RunMatch = Field(default=RunMatch.unset(), description="The whole repository, if unset.")
    per: Literal["day", "month"] = Field(description="The calendar period, in UTC.")
    usd: float | None = Field(default=None, gt=0, description="US dollars.")
    tokens: int | None = Field(default=None, ge=1, le=10**15, description="Input and output tokens together.")
    time: Seconds | None = Field(default=None, description="Time that runs are worked on, added up.")
    alert_at: Annotated[list[Annotated[int, Field(ge=1, le=99)]], one_or_more(int)] = Field(
        default=[], description="Percentages of it, at each of which channels get `budget.threshold`."
    )

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if not (self.usd or self.tokens or self.time):
            raise ValueError("it limits nothing; add `usd`, `tokens` or `time`")
        return self


class Web(Filled):
    """What `web_fetch` may reach."""

    match: AgentMatch = Field(default=AgentMatch.unset(), description="Every agent, if unset.")
    hosts: WebHosts = Field(description='As in `pypi.org` or `*.example.com`. `"*"` is every public host.')


class SlotMatch(RunMatch):
    """Which slots. All that is given must match, and `*` stands for any text."""

    schedule: Patterns | None = Field(default=None, description="The Schedule.")


class Gate(Filled):
    query: Name = Field(description="The Query that must hold.")
    parameters: dict[str, Any] = Field(default={}, description="Values for its parameters.")


class ScheduleGate(Gate):
    """A condition on the history, without which the slots that match start no run."""

    match: SlotMatch = Field(default=SlotMatch.unset(), description="Every Schedule, if unset.")


class PlanGate(Gate):
    """A condition on the history, under which the plans that match need no person."""

    match: RunMatch = Field(default=RunMatch.unset(), description="Every run, if unset.")


class Gates(Filled):
    """Conditions on the history. Each that matches must hold."""

    schedules: list[ScheduleGate] = Field(
        default=[], description="Each that matches must hold for a slot to start."
    )
    plans: list[PlanGate] = Field(
        default=[], description="A plan is approved if some match, and all those hold."
    )


class Policy(Fields):
    """What agents may do, who approves, and what runs may spend together. All policies apply at once."""

    rules: list[Rule] = Field(
        default=[], max_length=500, description="The first that matches a call decides."
    )
    approvals: list[Approvers] = Field(default=[], description="Each that matches a request must be met.")
    signers: dict[Login, Annotated[list[PublicKey], one_or_more(str)]] = Field(
        default={}, description="The SSH public keys of approvers, by name."
    )
    identities: dict[Login, dict[Name, Annotated[list[Verbatim], one_or_more(str)]]] = Field(
        default={},
        description="Who may decide by a reply: by name, their address or id on each Channel.",
    )
    budgets: list[SharedBudget] = Field(default=[], description="Each that matches a run applies to it.")
    gates: Gates = Field(default=Gates.unset(), description="Conditions on the history.")
    web: list[Web] = Field(default=[], description="What `web_fetch` may reach; by default, nothing.")
    secrets: list[Scope] = Field(
        default=[], description="Who may use which. The first that names a secret decides."
    )

    def matches(self) -> Iterator[tuple[tuple[str | int, ...], RunMatch]]:
        """Every `match`, with the keys that lead to it."""
        lists: dict[tuple[str, ...], list[Any]] = {
            **{(name,): getattr(self, name) for name in ("rules", "approvals", "budgets", "web")},
            **{("gates", name): each for name, each in self.gates},
        }
        for at, entries in lists.items():
            for index, entry in enumerate(entries):
                yield (*at, index, "match"), entry.match

    @field_validator("identities")
    @classmethod
    def _are_one_person_each(cls, people: dict[str, dict[str, list[str]]]) -> dict[str, dict[str, list[str]]]:
        owners: dict[tuple[str, str], str] = {}
        for name, channels in people.items():
            for channel, sender in ((on, each) for on, senders in channels.items() for each in senders):
                if "*" in sender:
                    raise ValueError(f"{quoted(sender)} is a pattern; give each person's own address or id")
                if (owner := owners.setdefault((channel, sender.lower()), name)) != name:
                    raise ValueError(f"{quoted(sender)} is both {owner} and {name}; keep it under one name")
        return people

    @field_validator("rules")
    @classmethod
    def _can_be_reached(cls, rules: list[Rule]) -> list[Rule]:
        for index, rule in enumerate(rules):
            for number, earlier in enumerate(rules[:index], 1):
                if all(getattr(rule.match, field) == value for field, value in earlier.match if value):
                    raise ValueError(
                        f"rule {number} takes every call that rule {index + 1} is for; swap them"
                    )
        return rules
