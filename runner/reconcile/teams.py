"""A pass that is limited to some teams."""

from collections.abc import Collection

from runner.core.errors import UsageError
from runner.core.text import one_line
from runner.reconcile.plan import Action
from runner.reconcile.world import World
from runner.spec.catalog import Catalog


def require_teams(catalog: Catalog, teams: Collection[str]) -> None:
    """A mistyped name would leave a service idle for ever."""
    for team in (team for team in teams if team not in catalog.teams):
        known = {ref.name for ref in [*catalog.documents, *catalog.stalled] if ref.kind == "Team"}
        if team not in known:
            advice = f"They have: {one_line(', '.join(sorted(known)), 300) or 'none'}."
            raise UsageError(f"The merged specs have no Team named {team!r}.", advice)


def team_of(world: World, action: Action) -> str | None:
    """A run stays with the team that it began with, also when its mission changes or is deleted."""
    if action.run in world.active:
        return world.active[action.run].team
    mission = world.catalog.missions.get(action.mission)
    return mission.team if mission else world.summary(action.run).team
