"""Starting the missions that a caller's token names."""

from collections.abc import Mapping
from dataclasses import replace

import orjson

from runner.api import submitting
from runner.api.service.acting import Act
from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal, refusing
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.core.ids import content_digest, slug
from runner.mission.brief import start_of
from runner.run.deeds import Deed
from runner.shapes.runs import Submission, Submitted
from runner.spec import inputs
from runner.spec.catalog import Catalog
from runner.spec.kinds.mission import MAX_MESSAGE_CHARS
from runner.spec.kinds.token import OWNER, TOKEN
from runner.state.store import Transaction


async def submit(
    service: Service, caller: Caller, given: Submission, key: str | None, files: Mapping[str, bytes] = {}
) -> Submitted:
    caller.require("submit")
    digests = {name: content_digest(content) for name, content in files.items()}
    act = Act(service, caller, key, "submit", [given.model_dump(), digests])
    missions = _missions((await service.mirror.recent()).catalog, caller, given)
    run_key = act.id[:12]
    runs = {f"{mission}-{slug(run_key, mission)}": mission for mission in missions}

    def make(snapshot: Snapshot, deed: Deed) -> Transaction:
        catalog, site, starts = snapshot.catalog, snapshot.observer.site, {}
        _missions(catalog, caller, given)
        with refusing("invalid_request"):
            materials = submitting.materials_of(site, list(files.items()))
        for run, name in runs.items():
            submitting.check_startable(name, mission := catalog.missions[name], list(files))
            for _, cause, suggestion in inputs.faults(
                mission.input_schema or {}, mission.inputs | given.inputs
            ):
                raise Refusal("invalid_request", f"inputs: {cause}.", suggestion)
            start = start_of(catalog, name, deed.revision)
            labels = (
                start.labels | {OWNER: caller.principal} | ({TOKEN: caller.token} if caller.token else {})
            )
            starts[run] = replace(
                start, key=run_key, principal=caller.principal, inputs=given.inputs, labels=labels
            )
        return submitting.transaction_of(site, starts, materials)

    act.facts = {"runs": list(runs)}
    deed = await act.in_transaction(make)
    return Submitted(deed=deed.id, at=deed.at, run=deed.facts["runs"][0], runs=deed.facts["runs"])


def startable(catalog: Catalog, caller: Caller) -> list[str]:
    return [name for name, mission in catalog.missions.items() if caller.names(name, mission.team)]


def _missions(catalog: Catalog, caller: Caller, given: Submission) -> list[str]:
    if not given.mission or given.team or given.goal:
        raise Refusal("invalid_request", "Give a `mission`, or a `team` and a `goal`.")
    if len(orjson.dumps(given.inputs)) > MAX_MESSAGE_CHARS:
        raise Refusal(
            "too_large", f"The inputs are over {MAX_MESSAGE_CHARS:,} characters.", "Send a material."
        )
    members = catalog.members(given.mission)
    if not members or not all(caller.names(each, catalog.missions[each].team) for each in members):
        raise Refusal(
            "forbidden", f"Your token names no mission {given.mission}.", "`GET /v1/missions` lists them."
        )
    return submitting.members(catalog, given.mission)
