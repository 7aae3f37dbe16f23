"""The missions that can run: Missions, a Schedule's or a Trigger's own, `forEach` items, and a Team's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from runner.spec.documents import Document
from runner.spec.kinds import Mission, Schedule, Team, Trigger, Workspace
from runner.spec.kinds.workspace import OwnWorkspace
from runner.spec.problems import Problem

STARTERS = ("Schedule", "Trigger")


@dataclass(frozen=True)
class Origin:
    """Where a mission is written."""

    document: Document
    item: str | None = None
    index: int = 0  # of the item

    @property
    def is_inline(self) -> bool:
        return self.document.ref.kind in STARTERS

    @property
    def whole(self) -> str:
        """Its name without the item."""
        ref = self.document.ref
        return goal_mission(ref.name) if ref.kind == "Team" else ref.name

    @property
    def name(self) -> str:
        return ".".join(filter(None, (self.whole, self.item)))

    def problem(self, keys: Sequence[str | int], cause: str, suggestion: str) -> Problem:
        """It is placed in the item, if that has the field."""
        root, at = self.document.root, ("spec", *["mission"] * self.is_inline)
        own = root.find(*at, "forEach", self.index, *keys) if self.item else None
        line = own.line if own else root.line_of(*at, *keys)
        return Problem(self.document.file, line, cause, suggestion)


def expand(documents: Iterable[Document], named: Mapping[str, Workspace]) -> Iterator[tuple[Origin, Mission]]:
    def resolved(own: OwnWorkspace) -> OwnWorkspace:
        below = named.get(own.extend or "")
        return own.over(below) if below else own

    for document in documents:
        match spec := document.spec:
            case Mission():
                mission = spec
            case Schedule(mission=Mission() as inline) | Trigger(mission=Mission() as inline):
                mission = inline.model_copy(update={"start": "onDemand"})
            case _:
                continue
        if mission.workspace.extend:
            mission = mission.model_copy(update={"workspace": resolved(mission.workspace)})
        if not mission.for_each:
            yield Origin(document), mission
        for index, item in enumerate(mission.for_each or ()):
            workspace = (
                resolved(item.workspace).over(mission.workspace) if item.workspace else mission.workspace
            )
            inputs = mission.inputs | {"item": item.name} | item.inputs
            schema = _with_item(mission.input_schema)
            own = {"for_each": None, "workspace": workspace, "inputs": inputs, "input_schema": schema}
            yield Origin(document, item.key, index), mission.model_copy(update=own)


def goal_mission(team: str) -> str:
    return f"{team}-goal"


def for_goals(documents: Iterable[Document]) -> Iterator[tuple[Origin, Mission]]:
    """For each Team, a mission with every default and no goal, which a gateway's caller gives."""
    for each in (each for each in documents if isinstance(each.spec, Team)):
        yield Origin(each), Mission.model_construct(team=each.ref.name, goal="", start="onDemand")


def _with_item(schema: dict[str, Any] | None) -> dict[str, Any] | None:
    """One that lists its inputs would refuse `item`, without which the agents cannot tell which is theirs."""
    if not (schema and schema.get("properties")):
        return schema
    return schema | {"properties": {"item": {}} | schema["properties"]}
