"""What a caller that is no admin sees of the specs: what bears on the missions and teams that it names."""

from typing import Any

from runner.api.service.callers import Caller
from runner.api.sharing import parts
from runner.run.matching import allows
from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds import Schedule, Trigger
from runner.spec.references import references

# These are listed by name alone, since they say where things are and how to get in.
NAMED_ONLY = ("Provider", "Tool", "McpServer", "Workspace")
_PLACES = ("workspace", "forge", "a2a", "cli", "options")
_SCHEMAS = ("inputSchema", "outputSchema", "inputs")  # whose keys are their author's


def refs(catalog: Catalog, caller: Caller) -> set[Ref]:
    starters: dict[Ref, Schedule | Trigger] = {
        **{Ref("Schedule", name): each for name, each in catalog.schedules.items()},
        **{Ref("Trigger", name): each for name, each in catalog.triggers.items()},
    }
    work = [ref for ref, each in starters.items() if starts_named(catalog, caller, ref.name, each)]
    work += (
        ref
        for ref in catalog.documents
        if ref.kind == "Mission" and names_all(catalog, caller, catalog.members(ref.name))
    )
    # Not the missions that these depend on.
    used = [each.target for ref in work for each in references(ref.kind, catalog.documents[ref].root)]
    used = [ref for ref in used if ref.kind != "Mission"]
    used += (Ref("Team", name) for name in catalog.teams if allows(list(caller.teams), name))
    return {*work, *parts.reached(catalog, used), *(Ref("Query", name) for name in catalog.queries)}


def starts_named(catalog: Catalog, caller: Caller, name: str, starter: Schedule | Trigger) -> bool:
    return caller.is_admin or names_all(catalog, caller, catalog.started_by(name, starter))


def without_places(fields: Any) -> Any:
    """At any depth, since a mission or an agent can be written into another spec."""
    if isinstance(fields, dict):
        return {
            key: value if key in _SCHEMAS else without_places(value)
            for key, value in fields.items()
            if key not in _PLACES
        }
    return list(map(without_places, fields)) if isinstance(fields, list) else fields


def names_all(catalog: Catalog, caller: Caller, missions: list[str]) -> bool:
    return bool(missions) and all(caller.names(each, catalog.missions[each].team) for each in missions)
