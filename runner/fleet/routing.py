"""Where a run goes: which fleet, which of its queues, and how far ahead in it."""

from pathlib import Path

from runner.core.ids import digest
from runner.forge.address import Address
from runner.spec.catalog import Catalog
from runner.spec.kinds import Settings
from runner.spec.kinds.fleet import DEFAULT_QUEUE, QUEUE


def fleet_of(url: str, settings: Settings) -> str:
    """What the names of its workflows and task queues start with. It is the same over SSH and HTTPS."""
    if address := Address.of(url):
        place = f"{address.host}/{address.path}".lower()
    else:
        place = str(Path(url.removeprefix("file://")).resolve())
    return settings.fleet.name or f"runner-{digest(place)[-12:]}"


def queue_of(catalog: Catalog, mission: str) -> str:
    """By today's label, so that a run which waits on the wrong queue can be moved."""
    return catalog.labels_of(mission).get(QUEUE, DEFAULT_QUEUE)


def ranks_of(catalog: Catalog) -> dict[int, int]:
    """By a mission's priority. Temporal has five, of which 1 goes first and 3 is the usual one."""
    priorities = {mission.priority for mission in catalog.missions.values()} | {0}
    highest, lowest = max(priorities), min(priorities)
    return {each: 2 if each > 0 else 4 for each in priorities} | {highest: 1, lowest: 5} | {0: 3}
