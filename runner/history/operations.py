"""What specs say of a past git operation."""

from runner.run.matching import Call
from runner.spec.catalog import Catalog
from runner.tools import policy
from runner.versioning.judging import RECIPES


def verdict(catalog: Catalog, mission: str, call: Call, *, is_persons: bool = False) -> policy.Verdict:
    """A call has only its recipe's name, so the command comes from the mission's workspace."""
    own = catalog.missions[mission].workspace.git.recipes if mission in catalog.missions else {}
    command = {**RECIPES, **own}.get(str(call.arguments.get("recipe")))
    return policy.of_git([catalog], call, command, is_persons=is_persons)
