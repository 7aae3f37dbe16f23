"""A mission as one run sees it."""

from dataclasses import dataclass
from functools import cached_property

from runner.core.ids import digest
from runner.mission.blueprint import Blueprint
from runner.models.pricing import Pricing, price_of
from runner.models.target import Target
from runner.run.events import Messaged, RunStarted
from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds import Agent, Mission, Team
from runner.spec.kinds.team import LEAD, REVIEWER
from runner.spec.seats import Seat

LONE_AGENT_ROUNDS = 3
SPEC_MESSAGE = "spec-"
INTENT = {"goal", "done_when", "checks", "inputs", "team", "agent", "rerun"}


def intent_of(mission: Mission) -> dict[str, str]:
    """A short digest of each field whose change starts a run, so that a plan can name what changed.

    Empty fields are left out, so that a field which a later version adds starts nothing.
    """
    fields = (
        mission.model_dump(by_alias=True, include=INTENT) | {"workspace": mission.workspace.source}
    ).items()
    # `|` and `>` add a final line break, which is layout.
    return {name: digest(_trimmed(value))[-12:] for name, value in fields if value}


def start_of(catalog: Catalog, name: str, revision: str, starter: Ref | None = None) -> RunStarted:
    """The first event of a run of it, without what tells one run from the next."""
    mission = catalog.missions[name]
    # A Policy that matches either's label must apply.
    labels = (catalog.documents[starter].labels if starter else {}) | catalog.labels_of(name)
    return RunStarted(
        *(name, 0, intent_of(mission), revision, mission.goal, mission.team, labels),
        source=mission.workspace.source,
        keep_seconds=mission.keep_files,
        agent=mission.agent,
    )


def messages_of(mission: Mission) -> list[Messaged]:
    """Each has an id that stays the same wherever it is moved in the list."""
    texts = [text.strip() for text in mission.messages]
    return [
        Messaged(SPEC_MESSAGE + digest([text, texts[:index].count(text)])[-12:], text, "the mission's spec")
        for index, text in enumerate(texts)
    ]


def _trimmed(value: object) -> object:
    if isinstance(value, list):
        return [_trimmed(item) for item in value]
    if isinstance(value, dict):
        return {key: _trimmed(item) for key, item in value.items()}
    return value.strip() if isinstance(value, str) else value


@dataclass(frozen=True)
class Brief:
    name: str
    pinned: Blueprint
    live: Blueprint

    @cached_property
    def mission(self) -> Mission:
        return self.pinned.catalog.missions[self.name]

    @cached_property
    def team(self) -> Team | None:
        return self.pinned.catalog.teams.get(self.mission.team or "")

    @cached_property
    def seats(self) -> list[Seat]:
        """The lead first."""
        return self.pinned.catalog.seats_of(self.mission)

    @cached_property
    def variants(self) -> list[Agent]:
        return [agent for seat in self.seats for agent in seat.variants]

    @property
    def max_rounds(self) -> int:
        return self.mission.max_rounds or (self.team.max_rounds if self.team else LONE_AGENT_ROUNDS)

    @cached_property
    def roles(self) -> dict[str, list[Seat]]:
        """Those that subtasks can go to."""
        working = [seat for seat in self.seats if seat.role not in (LEAD, REVIEWER)]
        return {seat.role: [each for each in working if each.role == seat.role] for seat in working}

    @property
    def reviewer(self) -> Seat | None:
        return next((seat for seat in self.seats if seat.role == REVIEWER), None)

    def target(self, agent: Agent) -> Target:
        """Providers are not pinned, so that correcting an address or a key helps a waiting run."""
        live = self.live.catalog
        is_usable = agent.provider in live.providers and Ref("Provider", agent.provider) not in live.stalled
        source = self.live if is_usable else self.pinned
        provider = source.catalog.providers[agent.provider]
        return Target(agent.provider, provider, agent, script=source.scripts.get(agent.provider))

    def pricing(self, agent: Agent) -> Pricing | None:
        """A pinned agent may use a model whose price the live provider no longer lists."""
        providers = (self.target(agent).provider, self.pinned.catalog.providers[agent.provider])
        return next(
            filter(None, (price_of(agent.provider, each, agent.model_name) for each in providers)), None
        )

    @property
    def is_priced(self) -> bool:
        return any(map(self.pricing, self.variants))
