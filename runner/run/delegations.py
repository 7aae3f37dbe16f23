"""An owner's leave for another to read or approve one run. Each is a deed, filed by the hour of its end."""

from runner.core import clock
from runner.git.tree import Tree
from runner.run import deeds, layout
from runner.run.deeds import Deed

FOLDER = f"{deeds.FOLDER}/delegations"
GRANT, REVOKE = "delegate", "revoke_delegation"


def ends(delegation: Deed) -> str:
    return clock.later(delegation.facts["hours"] * 3600, delegation.at)


def path_of(delegation: Deed) -> str:
    return f"{FOLDER}/{ends(delegation)[:13]}/{layout.shard(delegation.id)}/{delegation.id}.json"


def read(state: Tree) -> dict[str, Deed]:
    """By path. Those of past hours are not even fetched."""
    hours = (f"{FOLDER}/{hour}" for hour in state.entries(FOLDER) if hour >= clock.later(0)[:13])
    return deeds.read(state, [path for hour in hours for path in state.walk(hour)])


def sweeping(state: Tree) -> dict[str, bytes | None]:
    """The changes that remove those of past hours."""
    return {f"{FOLDER}/{hour}": None for hour in state.entries(FOLDER) if hour < clock.later(0)[:13]}
