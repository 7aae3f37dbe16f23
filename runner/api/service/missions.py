"""What a caller may start, and the missions that have a route of their own."""

from collections.abc import Iterator

from runner.api.service.callers import Caller
from runner.api.service.paging import page
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.submitting import check_startable
from runner.core import schemas
from runner.core.errors import UsageError
from runner.models.messages import Json
from runner.run.matching import allows
from runner.shapes.base import Page
from runner.shapes.runs import Startable
from runner.spec import inputs
from runner.spec.catalog import Catalog
from runner.spec.kinds import Mission
from runner.spec.missions import goal_mission

ROUTE = "/v1/missions/{}/runs"


async def listed(
    service: Service, caller: Caller, limit: int = 50, cursor: str | None = None
) -> Page[Startable]:
    caller.require("submit")
    catalog = (await service.mirror.now()).catalog
    names = page((name for name in written(catalog) if may_start(catalog, caller, name)), str, limit, cursor)
    return Page(items=[_startable(catalog, name) for name in names.items], next=names.next)


async def one(service: Service, caller: Caller, kind: str, name: str) -> Startable:
    caller.require("submit")
    catalog, own = (await service.mirror.now()).catalog, goal_mission(name) if kind == "team" else name
    if may_start(catalog, caller, own) and (found := _startable(catalog, own)).kind == kind:
        return found
    raise Refusal("not_found", f"Your token names no {kind} {name}.")


def written(catalog: Catalog) -> dict[str, Mission]:
    """The items of a `forEach` go by its name, and the first stands for them."""
    return {catalog.origins[name].whole: mission for name, mission in reversed(catalog.missions.items())}


def published(catalog: Catalog) -> dict[str, Mission]:
    return {name: mission for name, mission in sorted(written(catalog).items()) if mission.publish}


def may_start(catalog: Catalog, caller: Caller, name: str) -> bool:
    """A goal of one's own is more than any mission allows, so only `teams` grants it."""
    members = [(each, catalog.missions[each]) for each in catalog.members(name)]
    return bool(members) and all(
        caller.names(each, mission.team) if mission.goal else allows(list(caller.teams), mission.team)
        for each, mission in members
    )


def require_ready(catalog: Catalog, name: str) -> None:
    """The fault itself may tell of specs that the caller's token does not name."""
    if catalog.halted or catalog.problem_of(name):
        raise Refusal("conflict", f"The specs of {name} have a fault.", "`runner validate` names it.")
    for each in catalog.members(name):
        check_startable(each, catalog.missions[each], ())


def open_schema(catalog: Catalog, name: str) -> Json:
    """Of the inputs as a caller gives them: those that the spec supplies are not required."""
    members = [catalog.missions[each] for each in catalog.members(name)]
    schema: Json = members[0].input_schema or {"type": "object"}
    missing = (inputs.missing(schema, inputs.completed(schema, each.inputs)) for each in members)
    closed = {"additionalProperties": False} if inputs.is_closed(schema) else {}
    return schema | closed | {"required": list(dict.fromkeys(name for each in missing for name in each))}


def _startable(catalog: Catalog, name: str) -> Startable:
    members, obstacle = catalog.members(name), None
    mission, schema = catalog.missions[members[0]], open_schema(catalog, name)
    try:
        require_ready(catalog, name)
    except (Refusal, UsageError) as error:
        obstacle = error.cause
    examples = [{"mission": name, "inputs": each} for each in _examples(schema)]
    return Startable(
        kind="mission" if mission.goal else "team",
        name=name if mission.goal else mission.team or "",
        goal=mission.goal or None,
        done_when=mission.done_when,
        team=mission.team,
        input_schema=mission.input_schema and schema,
        output_schema=mission.output_schema,
        examples=examples if mission.goal else [{"team": mission.team, "goal": "Describe this repository."}],
        signals=mission.signals,
        items=[each for each in members if each != name],
        route=ROUTE.format(name) if mission.publish else None,
        obstacle=obstacle,
    )


def _examples(schema: Json) -> Iterator[Json]:
    """The schema's own, or else one from those of its inputs, if that fits."""
    parts = {name: inputs.schema_of(schema, name) for name in schema.get("properties", ())}
    made = {
        name: values[0]
        for name, part in parts.items()
        if (values := part.get("examples") or part.get("enum"))
    }
    return (each for each in schema.get("examples") or [made] if not schemas.faults(each, schema))
