"""Starting the missions and the teams that a caller's token names."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from runner.api import submitting
from runner.api.service import missions
from runner.api.service.acting import Act
from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal, refusing
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.api.service.steering import storable
from runner.core import schemas
from runner.core.ids import slug
from runner.mission.brief import start_of
from runner.models.messages import Json
from runner.run.deeds import Deed
from runner.run.events import RunStarted
from runner.shapes.runs import Submission, Submitted
from runner.spec import inputs
from runner.spec.catalog import Catalog
from runner.spec.kinds.token import CONTEXT, OWNER, TOKEN
from runner.spec.missions import goal_mission
from runner.state.store import Transaction


async def submit(
    service: Service,
    caller: Caller,
    given: Submission,
    key: str | None,
    files: Sequence[tuple[str, bytes]] = (),
    context: str | None = None,
) -> Submitted:
    """`files` are more materials, each with its name. `context` names the conversation that it is part of."""
    caller.require("submit")
    snapshot = await service.mirror.recent()
    members = _members(snapshot.catalog, caller, given)
    storable("`inputs`", given.inputs)
    named = [*((each.name, each.text.encode()) for each in given.materials), *files]
    with refusing("invalid_request"):
        materials = (
            await asyncio.to_thread(submitting.materials_of, snapshot.observer.site, named) if named else []
        )
    facts: Json = {"inputs": given.inputs, "materials": {each.name: each.digest for each, _ in materials}}
    facts |= {"goal": given.goal} if given.goal else {}
    facts |= {"context": context} if context else {}
    act = Act(service, caller, key, "submit", [given.mission, given.team, facts])
    run_key = act.id[:12]
    runs = {f"{name}-{slug(run_key, name)}": name for name in members}

    def make(snapshot: Snapshot, deed: Deed) -> Transaction:
        catalog = snapshot.catalog
        if _members(catalog, snapshot.still(caller), given) != members:
            raise Refusal("conflict", f"The items of {given.mission} have just changed.", "Try again.")
        _require_room(snapshot, caller)
        for name in members:
            missions.require_ready(catalog, name)
            with refusing("invalid_request"):
                submitting.check_startable(name, catalog.missions[name], [name for name, _ in named])
        starts = {run: _start(snapshot, name, given, deed, run_key) for run, name in runs.items()}
        return submitting.transaction_of(snapshot.observer.site, starts, materials)

    act.facts = {"runs": list(runs), **facts}
    deed = await act.in_transaction(make)
    return Submitted(deed=deed.id, at=deed.at, run=deed.facts["runs"][0], runs=deed.facts["runs"])


async def submit_published(
    service: Service, caller: Caller, name: str, values: Json, key: str | None
) -> Submitted:
    """Its route promises a type, so no input is left for a person to give."""
    caller.require("submit")
    catalog = (await service.mirror.recent()).catalog
    if not any(catalog.missions[each].publish for each in catalog.members(name)):
        raise Refusal("not_found", f"No mission {name} is published.", "/openapi.json has those that are.")
    _members(catalog, caller, given := Submission(mission=name, inputs=values))
    storable("The body", values)
    if faults := schemas.faults(values, missions.open_schema(catalog, name)):
        raise Refusal("invalid_request", f"body: {'; '.join(faults)}.", "/openapi.json has the schema.")
    return await submit(service, caller, given, key)


def _members(catalog: Catalog, caller: Caller, given: Submission) -> list[str]:
    """Whether a name exists is not told to a caller that may not start it."""
    if bool(given.mission) == bool(given.team) or bool(given.team) != bool(given.goal):
        raise Refusal("invalid_request", "Give a `mission`, or a `team` and a `goal`.")
    name = given.mission or goal_mission(given.team or "")
    members = catalog.members(name)
    if not members and caller.names(name, given.team) and catalog.problem_of(name):
        missions.require_ready(catalog, name)
    if not missions.may_start(catalog, caller, name) or bool(catalog.missions[members[0]].goal) == bool(
        given.goal
    ):
        what = f"mission {given.mission}" if given.mission else f"team {given.team} that takes a goal"
        raise Refusal(
            "forbidden", f"Your token names no {what}.", "`GET /v1/missions` lists what it may start."
        )
    return members


def _require_room(snapshot: Snapshot, caller: Caller) -> None:
    """Every pass and every server reads all unfinished runs, and those that lack a budget only pile up."""
    runs, most = snapshot.world.active.values(), snapshot.gateway.limits.unfinished_runs
    owned = snapshot.keep("owned", lambda: Counter(run.labels.get(OWNER) for run in runs))
    if owned[caller.principal] >= most:
        advice = "Let some end, cancel some, or raise `gateway.limits.unfinishedRuns` in Settings."
        raise Refusal("rate_limited", f"The limit is {most:,} unfinished runs.", advice)


def _start(snapshot: Snapshot, name: str, given: Submission, deed: Deed, key: str) -> RunStarted:
    mission = snapshot.catalog.missions[name]
    start = snapshot.keep(("start", name), lambda: start_of(snapshot.catalog, name, deed.revision))
    if mission.input_schema:
        for _, cause, suggestion in inputs.faults(mission.input_schema, mission.inputs | given.inputs):
            raise Refusal("invalid_request", f"inputs: {cause}.", suggestion)
    labels = start.labels | {OWNER: deed.principal} | ({TOKEN: deed.token} if deed.token else {})
    labels |= {CONTEXT: deed.facts["context"]} if "context" in deed.facts else {}
    goal = given.goal or start.goal
    return replace(start, goal=goal, key=key, principal=deed.principal, inputs=given.inputs, labels=labels)
