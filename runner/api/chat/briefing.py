"""A conversation's brief: the specs that it began with, today's, and what the person chose."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

from runner.agent.prompts import Prompts
from runner.api import improvising
from runner.api.chat.keeping import NAME, Choices
from runner.api.defaults import builders
from runner.core.errors import RunnerError, UsageError
from runner.mission.blueprint import Blueprint, Files, read_blueprint
from runner.mission.brief import Brief
from runner.reconcile.offline import recall_specs
from runner.reconcile.quorum import policies_at
from runner.reconcile.site import Site
from runner.spec.catalog import Catalog
from runner.spec.kinds import Budget, Mission, Policy, Workspace
from runner.spec.kinds.team import REVIEWER
from runner.spec.problems import did_you_mean
from runner.spec.seats import Seat

_SPOKEN = {name: f"chat_{name}" for name in ("system", "work", "told", "review", "summary")}


class Spoken(Prompts):
    """The engine's prompts, worded for a conversation."""

    def __init__(self, written: Prompts, facts: Mapping[str, object]) -> None:
        self._written, self._facts = written, facts

    def render(self, name: str, /, **facts: object) -> str:
        # The person's message follows at once, and needs no preface.
        if name == "retry":
            return ""
        return self._written.render(_SPOKEN.get(name, name), **{**facts, **self._facts})


@dataclass(frozen=True)
class _ChatBrief(Brief):
    agent: str

    @cached_property
    def seats(self) -> list[Seat]:
        return [seat for seat in self.pinned.catalog.seats_of(self.mission) if seat.name == self.agent][:1]

    @property
    def reviewer(self) -> Seat:
        return self.seats[0]


@dataclass(frozen=True)
class Briefing:
    pinned: Files
    today: Files
    merged: Mapping[str, Policy] | None
    notice: Callable[[str], None]
    prefers_reviewer: bool

    @cached_property
    def _as_pinned(self) -> Blueprint:
        return read_blueprint(self.pinned)

    def brief(self, choices: Choices, topic: str, review: Mapping[str, object] | None = None) -> Brief:
        """`topic` is what skills are matched by. `review` has the facts for the prompt of a review."""
        pinned, live = _to_alter(self._as_pinned), read_blueprint(self.today)
        improvising.require_valid(pinned.catalog)
        # An agent may be asked to mend any other spec.
        if live.catalog.halted:
            improvising.require_valid(live.catalog)
        if self.merged is not None and self.merged != live.catalog.policies:
            self.notice("The policies also apply as they are on the spec branch, so an edit lifts no limit.")
        name = _agent(pinned.catalog, choices, is_review=self.prefers_reviewer)
        agent = pinned.catalog.agents[name]
        skills = list(dict.fromkeys([*agent.skills, *["review"] * bool(review)]))
        mode = "review" if review else choices.mode or agent.mode
        pinned.catalog.agents[name] = agent.model_copy(update={"mode": mode, "skills": skills})
        pinned.catalog.missions[NAME] = _mission(pinned, choices, name, topic)
        brief = _ChatBrief(NAME, replace(pinned, prompts=Spoken(pinned.prompts, review or {})), live, name)
        improvising.require_prices(brief)
        return brief

    def catalogs(self, brief: Brief) -> list[Catalog]:
        """Each must allow a call, so an edit that nobody has merged can add a limit, and lift none."""
        catalogs = [brief.pinned.catalog, live := brief.live.catalog]
        if self.merged is not None and self.merged != live.policies:
            catalogs.append(merged := copy(live))
            merged.policies = dict(self.merged)
        return catalogs


def merged_policies(site: Site) -> Mapping[str, Policy] | None:
    """As this machine last saw the spec branch. None in a repository with no commit."""
    with suppress(RunnerError):
        return policies_at(recall_specs(site)).policies
    return None


def teams_of(catalog: Catalog, agent: str) -> list[str]:
    return [
        name
        for name, team in catalog.teams.items()
        if agent in (team.lead, *(member.agent for member in team.members))
    ]


def _to_alter(blueprint: Blueprint) -> Blueprint:
    """So that no choice outlasts its turn."""
    own = copy(blueprint.catalog)
    own.agents, own.teams, own.missions = dict(own.agents), dict(own.teams), dict(own.missions)
    return replace(blueprint, catalog=own)


def _agent(catalog: Catalog, choices: Choices, *, is_review: bool) -> str:
    """Where the specs have none, a plain one is added to them."""
    members = (member for team in catalog.teams.values() for member in team.members)
    reviewers = [member.agent for member in members if member.role == REVIEWER]
    reviewers += (name for name, agent in catalog.agents.items() if agent.mode == "review")
    candidates = [*reviewers * is_review, *builders(catalog), *catalog.agents]
    name = choices.agent or next((each for each in candidates if not catalog.agents[each].is_outside), None)
    if name in (None, improvising.AGENT) and name not in catalog.agents:
        name = improvising.add_plain_agent(catalog, choices.model)
    if name is None or name not in catalog.agents:
        advice = did_you_mean(name or "", catalog.agents, "Name an Agent from the specs, or none.")
        team = f'It is a team; `runner try "GOAL" --with {name}` sets it to work.'
        raise UsageError(f"There is no agent {name!r}.", team if name in catalog.teams else advice)
    if choices.model:
        improvising.use(catalog, choices.model)
    return name


def _mission(blueprint: Blueprint, choices: Choices, agent: str, topic: str) -> Mission:
    mission, name = improvising.typed_mission(NAME, (), choices.setup), choices.workspace
    workspace, named = mission.workspace, blueprint.catalog.documents
    if name:
        known = {ref.name: each.spec for ref, each in named.items() if isinstance(each.spec, Workspace)}
        if name not in known:
            raise UsageError(f"There is no Workspace {name!r}.", did_you_mean(name, known, "Name one."))
        if known[name].source:
            advice = "A chat works on this checkout. Name a Workspace without a source, or use --setup."
            raise UsageError(f"The Workspace {name} has files of its own.", advice)
        own = {"extend": name, "setup": [*known[name].setup, *choices.setup]}
        workspace = workspace.model_copy(update=own).over(known[name])
    fields = {"agent": agent, "goal": topic, "workspace": workspace, "budget": Budget(usd=choices.usd)}
    if choices.team:
        if choices.team not in (teams := teams_of(blueprint.catalog, agent)):
            advice = f"Name one of its teams: {', '.join(teams)}." if teams else "Leave out --team."
            raise UsageError(f"{agent} is in no team named {choices.team!r}.", advice)
        fields |= {"agent": None, "team": choices.team}
    return mission.model_copy(update=fields)
