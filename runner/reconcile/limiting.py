"""Makes a provider's limits hold for all the runners of a repository together."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from runner.core import clock
from runner.models.limits import Lane, Limiter, Need, Release
from runner.reconcile.world import World

if TYPE_CHECKING:
    from runner.reconcile.relay.client import Relay


@cache
def _lanes_of(repository: str) -> dict[str, Lane]:
    """A minute's calls still count in the next pass of a watch."""
    return defaultdict(Lane)


class FleetLimiter(Limiter):
    """Asks the relay. Without one, it keeps to an equal part of each limit."""

    def __init__(
        self, repository: str, relay: "Relay | None", world: Callable[[], World], holder: str
    ) -> None:
        self._lanes = _lanes_of(repository)
        self._relay, self._world, self._holder = relay, world, holder

    async def take(self, need: Need) -> Release:
        if not need.limits:
            return await super().take(need)
        if self._relay and (release := await self._relay.take(need)):
            return release
        return await super().take(replace(need, limits=need.limits.divided(self._users(need.provider))))

    def _users(self, provider: str) -> int:
        """The processes that held runs which may call it, at the last look."""
        world, now, holders = self._world(), clock.later(0), {self._holder}
        for run in world.active.values():
            if run.lease and run.lease.holder not in holders and run.lease.until > now:
                mission = world.catalog.missions.get(run.mission)
                seats = world.catalog.seats_of(mission) if mission else []
                if any(agent.provider == provider for seat in seats for agent in seat.variants):
                    holders.add(run.lease.holder)
        return len(holders)
