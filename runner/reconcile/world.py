"""One consistent view of the specs and the state."""

from collections.abc import Mapping
from dataclasses import dataclass

from runner.git.tree import Tree
from runner.mission.blueprint import Blueprint, Files, read_blueprint
from runner.reconcile.decisions import Decision, read_decisions
from runner.reconcile.status import Latest, Status, read_statuses, status_of, stored_refs
from runner.run.summary import Summary, read_active
from runner.spec.catalog import Catalog, Ref
from runner.spec.problems import Problem


@dataclass(frozen=True)
class World:
    branch: str  # the spec branch, as a full ref
    tips: Mapping[str, str]  # the refs of origin
    specs: Tree
    blueprint: Blueprint
    state: Tree
    statuses: dict[Ref, Status]
    active: dict[str, Summary]
    decisions: dict[str, Decision]
    problems: list[Problem]

    @property
    def catalog(self) -> Catalog:
        return self.blueprint.catalog

    @property
    def refs(self) -> list[Ref]:
        return sorted({*self.catalog.documents, *self.catalog.stalled})

    def latest(self, mission: str) -> Latest | None:
        status = self.statuses.get(Ref("Mission", mission))
        return status.latest if status else None

    def next_number(self, mission: str) -> int:
        latest = self.latest(mission)
        return latest.number + 1 if latest else 1

    def status(self, ref: Ref, api: str | None = None) -> Status:
        """As it should be stored now."""
        return status_of(self.catalog, ref, self.latest(ref.name) if ref.kind == "Mission" else None, api)

    @property
    def wires(self) -> dict[str, str]:
        """What `api: auto` found, for the providers that have not changed since."""
        return {
            ref.name: status.api
            for ref, status in self.statuses.items()
            if status.api and status.spec_hash == self.status(ref).spec_hash
        }


def assemble(branch: str, tips: Mapping[str, str], specs: Tree, blueprint: Blueprint, state: Tree) -> World:
    catalog, active = blueprint.catalog, read_active(state)
    refs = {*catalog.documents, *catalog.stalled, *(Ref("Mission", run.mission) for run in active.values())}
    decisions, problems = read_decisions(specs, blueprint.root, active.values())
    statuses = read_statuses(state, refs)
    return World(
        branch, tips, specs, blueprint, state, statuses, active, decisions, catalog.problems + problems
    )


def with_memory(blueprint: Blueprint, files: Files, state: Tree) -> Blueprint:
    """A file that cannot be parsed counts as defining what it last defined."""
    last_defined: dict[str, list[Ref]] = {}
    if blueprint.doubtful:
        for ref, status in read_statuses(state, stored_refs(state)).items():
            if status.file in blueprint.doubtful:
                last_defined.setdefault(status.file, []).append(ref)
    return read_blueprint(files, last_defined) if last_defined else blueprint
