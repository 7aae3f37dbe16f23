"""What can be wrong with a mission only once all specs are known."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from runner.spec import inputs
from runner.spec.catalog import Catalog
from runner.spec.kinds import Mission

# The mission, the keys of the field, the cause and a suggestion.
Fault = tuple[str, tuple[str | int, ...], str, str]


def faults(catalog: Catalog) -> Iterator[Fault]:
    yield from _cycles(catalog)
    yield from _shared_branches(catalog)
    with_subject = {
        name
        for owner, trigger in catalog.triggers.items()
        if set(trigger.events) - {"push", "message"}
        for name in catalog.started_by(owner, trigger)
    }
    for name, mission in catalog.missions.items():
        yield from _inputs(name, mission)
        yield from _delivery(name, mission)
        if mission.workspace.limits.model_fields_set and not mission.workspace.image:
            yield name, ("workspace",), "only a container can be held to `limits`", "Add an `image`."
        for index, needed in enumerate(mission.depends_on):
            if any(catalog.missions[each].start == "onDemand" for each in catalog.members(needed)):
                cause = f"{needed} runs only on demand, so it has no one result"
                yield name, ("dependsOn", index), cause, "Depend on a mission that starts on merge."
        if mission.forge and mission.forge.needs_event and name not in with_subject:
            advice = "Give its number as `subject`, or start the mission with a Trigger."
            yield name, ("forge",), "there is no issue or pull request to act on", advice


def _inputs(name: str, mission: Mission) -> Iterator[Fault]:
    if schema := mission.input_schema:
        for key, cause, advice in inputs.faults(schema, mission.inputs):
            yield name, ("inputs", key), cause, advice
    for key, each in (("inputSchema", mission.input_schema), ("outputSchema", mission.output_schema)):
        for at, cause in inputs.sample_faults(each or {}):
            yield name, (key, *at), cause, "Correct one of the two."


def _delivery(name: str, mission: Mission) -> Iterator[Fault]:
    deliver, workspace = mission.deliver, mission.workspace
    if workspace.forge and not workspace.repository:
        advice = "Add `repository`. The forge of the specs' own repository is named in Settings."
        yield name, ("workspace",), "the workspace has a `forge`, but no other repository", advice
    if deliver.branch in ("main", "master", workspace.branch or "main"):
        yield (
            name,
            ("deliver",),
            f"it would push to {deliver.branch} with no review",
            "Choose another branch.",
        )
    is_asked_for = mission.follow_up or (deliver.model_fields_set and deliver.to != "none")
    if (workspace.folder or workspace.zip) and is_asked_for:
        advice = "Remove `deliver` and `followUp`. `runner workspace diff` gives the changes."
        yield name, ("deliver",), "a folder or a zip has no branch to deliver to", advice


def _cycles(catalog: Catalog) -> Iterator[Fault]:
    needs = {
        name: [member for needed in mission.depends_on for member in catalog.members(needed)]
        for name, mission in catalog.missions.items()
        if mission.depends_on
    }
    while needs:
        try:
            return TopologicalSorter(needs).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            shown = " -> ".join(cycle if len(cycle) < 10 else [*cycle[:8], "…"])
            cause = f"missions wait for each other: {shown}"
            yield cycle[0], ("dependsOn",), cause, "Remove one `dependsOn`."
            needs = {name: needed for name, needed in needs.items() if name not in cycle}


def _shared_branches(catalog: Catalog) -> Iterator[Fault]:
    owners: dict[tuple[str | None, str], str] = {}
    for name, mission in catalog.missions.items():
        if branch := mission.deliver.branch:
            owner = owners.setdefault((mission.workspace.repository, branch), name)
            if owner != name:
                cause = (
                    f"{owner} delivers to {branch} in the same repository, and each would replace the other"
                )
                yield name, ("deliver",), cause, "Give each a branch, or a repository, of its own."
