"""All the specs of one revision, by kind and as missions use them."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate

from runner.spec.documents import Document, Ref
from runner.spec.files import LastDefined, SpecFile, read_file
from runner.spec.kinds import (
    Agent,
    Channel,
    McpServer,
    Mission,
    Policy,
    Provider,
    Query,
    Schedule,
    Settings,
    Team,
    Test,
    Token,
    Tool,
    Trigger,
    Workspace,
)
from runner.spec.kinds.base import MAX_NAME
from runner.spec.layout import is_spec_file
from runner.spec.missions import STARTERS, Origin, expand, for_goals, goal_mission
from runner.spec.problems import Problem
from runner.spec.registry import BUILT_IN_PROVIDERS, Registry
from runner.spec.seats import Seat, extended, lineage, seats

__all__ = ["Catalog", "Document", "Ref", "load"]


def load(files: Mapping[str, bytes], last_defined: LastDefined = lambda file: ()) -> "Catalog":
    """`last_defined` tells what a file defined when it was last readable."""
    return Catalog(
        [read_file(path, files[path], last_defined) for path in sorted(files) if is_spec_file(path)]
    )


class Catalog(Registry):
    """The dicts hold every valid spec, also one that `stalled` lists for what it depends on."""

    def __init__(self, files: list[SpecFile]) -> None:
        super().__init__(files)
        self.providers = self._built_in_providers() | self._named(Provider)
        self.written_agents = self._named(Agent)
        self.agents = extended(self.written_agents)
        self._check_lineages()
        self.servers = self._named(McpServer)
        self.tools = self._named(Tool)
        self.policies = self._named(Policy)
        self.queries = self._named(Query)
        self.tests = self._named(Test)
        self.tokens = self._named(Token)
        self.teams = self._named(Team)
        self.schedules = self._named(Schedule)
        self.triggers = self._named(Trigger)
        self.channels = self._named(Channel)
        self.missions: dict[str, Mission] = {}
        self.origins: dict[str, Origin] = {}
        self._items: defaultdict[str, list[str]] = defaultdict(list)
        for origin, mission in expand(self.documents.values(), self._named(Workspace)):
            self._add_mission(origin, mission)
        self.settings = next(iter(self._named(Settings).values()), None) or Settings()
        for origin, mission in for_goals(
            self.documents.values() if self.settings.gateway.public_keys else ()
        ):
            # Nobody wrote it, so it gives way.
            if not (self.members(origin.name) or Ref("Mission", origin.name) in self._places):
                self.missions[origin.name], self.origins[origin.name] = mission, origin

    def file_of(self, ref: Ref) -> str | None:
        """None for what no file defines, such as a built-in provider."""
        place = self._places.get(self.defining(ref))
        return place[0] if place else None

    def defining(self, ref: Ref) -> Ref:
        """The spec in which it is written, which for a mission may be another."""
        return (
            self.origins[ref.name].document.ref if ref.kind == "Mission" and ref.name in self.origins else ref
        )

    def labels_of(self, mission: str) -> dict[str, str]:
        return self.origins[mission].document.labels if mission in self.origins else {}

    def members(self, name: str) -> list[str]:
        """The missions that a name stands for: itself, or its items."""
        return [name] if name in self.missions else self._items.get(name, [])

    def started_by(self, name: str, starter: Schedule | Trigger) -> list[str]:
        return self.members(starter.mission if isinstance(starter.mission, str) else name)

    def awaited_labels(self, repository: str | None) -> list[str]:
        """The patterns of the labels that start a mission there, in lower case."""
        return [
            label.lower()
            for name, trigger in self.triggers.items()
            if any(
                self.missions[each].workspace.repository == repository
                for each in self.started_by(name, trigger)
            )
            for label in trigger.labels or ()
        ]

    def problem_of(self, mission: str) -> Problem | None:
        """What stalls it. A broken spec does not show which missions it makes, so its name must tell."""
        if mission in self.origins or not self.stalled:
            return self.stalled.get(self.defining(Ref("Mission", mission)))
        names = accumulate(mission.split("."), "{}.{}".format)
        refs = (Ref(kind, name) for name in names for kind in ("Mission", *STARTERS))
        teams = (ref for ref in self.stalled if ref.kind == "Team" and goal_mission(ref.name) == mission)
        return next(filter(None, map(self.stalled.get, (*refs, *teams))), None)

    def seats_of(self, mission: Mission) -> list[Seat]:
        return list(seats(mission, self.teams.get(mission.team or ""), self.agents))

    def tools_of(self, mission: Mission) -> dict[str, Tool]:
        names = (name for seat in self.seats_of(mission) for name in seat.agent.tools)
        return {name: self.tools[name] for name in names if name in self.tools}

    def servers_of(self, mission: Mission) -> dict[str, McpServer]:
        """Those that are enabled."""
        names = (name for seat in self.seats_of(mission) for name in seat.agent.mcp_servers)
        return {name: server for name in names if (server := self.servers.get(name)) and server.enabled}

    @property
    def models(self) -> list[str]:
        """All that a spec names."""
        named = [model for agent in self.agents.values() for model in (agent.model, *agent.fallback)]
        for team in self.teams.values():
            named += (model for models in team.models.values() for model in models)
            named += (member.model or "" for member in team.members)
        return list(filter(None, dict.fromkeys(named)))

    def _add_mission(self, origin: Origin, mission: Mission) -> None:
        name, ref = origin.name, origin.document.ref
        names = {name, ref.name} if origin.is_inline else {name} - {ref.name}
        rivals = [Ref("Mission", each) for each in names if Ref("Mission", each) in self._places]
        rivals += [self.origins[each].document.ref for each in self.members(name)]
        rivals += [self.origins[each].document.ref for each in self.members(ref.name)[:1]]
        if rival := next((each for each in rivals if each != ref), None):
            cause = f"its mission takes the name {name}, which {rival} uses too"
            problem = origin.problem((), cause, "Rename one of the two.")
            self.refuse(ref, problem)
            # Whichever came later must not supersede the other's run.
            self._stall(rival, problem)
        elif len(name) > MAX_NAME:
            cause = f"the name of the item's mission, {name}, is over {MAX_NAME} characters long"
            self.refuse(ref, origin.problem((), cause, "Shorten the mission's or the item's."))
        else:
            self.missions[name], self.origins[name] = mission, origin
            self._items[ref.name] += [name] if origin.item else []

    def _check_lineages(self) -> None:
        for name in (name for name, agent in self.written_agents.items() if agent.extend):
            names = lineage(name, self.written_agents)
            if self.written_agents[names[-1]].extend == name:
                document = self.documents[Ref("Agent", name)]
                cause = f"agents extend each other: {' -> '.join([*names[:8], name])}"
                problem = Problem(document.file, document.line_of("extend"), cause, "Remove one `extend`.")
                self.refuse(document.ref, problem)

    def _built_in_providers(self) -> dict[str, Provider]:
        return {
            name: Provider.model_validate({"type": name})
            for name in BUILT_IN_PROVIDERS
            if Ref("Provider", name) not in self._places
        }
