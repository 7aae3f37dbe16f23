"""What a service is there for, and so what it needs of the specs and of its machine."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from runner.api.provisioning import Needs
from runner.fleet.routing import queue_of
from runner.spec import secrets
from runner.spec.catalog import Catalog
from runner.spec.kinds import Secret
from runner.spec.kinds.secret import secrets_in

SPARE_SECONDS = 60  # after the last Tool has ended, to push


@dataclass(frozen=True)
class Duty:
    advances: bool = True  # sets agents to work
    tends: bool = True  # queues runs, opens pull requests and sends messages
    serves: bool = False
    uses_temporal: bool = False
    teams: list[str] = field(default_factory=list)
    queues: list[str] = field(default_factory=list)
    without: list[str] = field(default_factory=list)  # the secrets that it is meant to lack

    def missions(self, catalog: Catalog) -> list[str]:
        return [
            name
            for name, mission in catalog.missions.items()
            if self.advances and (not self.teams or mission.team in self.teams)
            if not self.queues or queue_of(catalog, name) in self.queues
        ]

    def secrets(self, catalog: Catalog) -> list[Secret]:
        found = (each for each in secrets_in(list(self._specs(catalog))) if str(each) not in self.without)
        return sorted(set(found), key=str)

    def _specs(self, catalog: Catalog) -> Iterator[object]:
        settings, missions = catalog.settings, self.missions(catalog)
        yield [settings.signing, settings.relay, settings.forge if self.advances or self.tends else None]
        if self.serves:
            yield [settings.gateway, settings.smtp]
        # What belongs to no team stays off a team's machine.
        if self.serves or (self.tends and not self.teams):
            yield catalog.channels
        for name in missions:
            yield [secret for ref, secret in secrets.reached(catalog, name) if ref.kind != "Provider"]
        # Which of a vendor's usual variables counts depends on what is set here.
        seats = (seat for name in missions for seat in catalog.seats_of(catalog.missions[name]))
        providers = {agent.provider for seat in seats for agent in seat.variants} & catalog.providers.keys()
        yield [catalog.providers[name].secrets() for name in providers]

    def extras(self, catalog: Catalog) -> list[str]:
        wanted = {"serve": self.serves, "temporal": self.uses_temporal}
        return sorted([*Needs("gitea", catalog).extras, *filter(wanted.get, wanted)])

    def stop_seconds(self, catalog: Catalog) -> int:
        """A running Tool gets to finish: cut off, its outcome would be unknown."""
        kinds = (catalog.tools, catalog.servers) if self.advances else ()
        longest = max((each.timeout for specs in kinds for each in specs.values()), default=0)
        return math.ceil(longest) + SPARE_SECONDS
