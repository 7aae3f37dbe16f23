"""All the specs of one revision: what loaded, what is broken, and what that holds up."""

import posixpath
from bisect import insort
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import TypeVar

from runner.spec.documents import Document, Ref
from runner.spec.files import Definition, LastDefined, SpecFile, read_file
from runner.spec.kinds import Agent, Fields, Mission, Policy, Provider, Settings, Team, Tool
from runner.spec.layout import OWN_ROOT, is_spec_file
from runner.spec.problems import Problem
from runner.spec.recognising import HALTING_KINDS
from runner.spec.references import dangling, references

__all__ = ["Catalog", "Document", "Ref", "load"]

Kind = TypeVar("Kind", bound=Fields)

BUILT_IN_PROVIDERS = ("openai", "anthropic", "google")
# Each suggestion compares against every name, which would make a mass of errors take minutes.
_MAX_NAME_COMPARISONS = 200_000


def load(files: Mapping[str, bytes], last_defined: LastDefined = lambda file: ()) -> "Catalog":
    """`last_defined` tells what a file defined when it was last readable."""
    return Catalog(
        [read_file(path, files[path], last_defined) for path in sorted(files) if is_spec_file(path)]
    )


class Catalog:
    """The dicts hold every valid spec, also one that `stalled` lists for what it depends on."""

    def __init__(self, files: list[SpecFile]) -> None:
        self.documents: dict[Ref, Document] = {}
        self.problems: list[Problem] = []
        self.stalled: dict[Ref, Problem] = {}
        self.halted = False
        self._places: dict[Ref, tuple[str, int]] = {}
        self._dependents: defaultdict[Ref, list[Ref]] = defaultdict(list)

        for file in files:
            for definition in file.definitions:
                self._add(file.path, definition)
        scripts = {_inside_root(each.script) for each in self._named(Provider).values() if each.script}
        # A reply file has a format of its own, and is checked by whoever plays it.
        files = [file for file in files if file.definitions or _inside_root(file.path) not in scripts]
        for file in files:
            self._add_unreadable(file)
        self._check_settings()
        defined = {*self._places, *(Ref("Provider", name) for name in BUILT_IN_PROVIDERS)}
        for file in files:
            for definition in file.definitions:
                self._link(file.path, definition, defined)
        self.problems = sorted(set(self.problems))

        faulty = {problem.file for problem in self.problems}
        skipped = [file for file in files if file.skipped and file.path not in faulty]
        self.notices = [f"{file.path}: skipped, since {file.skipped}" for file in skipped]
        self.providers = self._built_in_providers() | self._named(Provider)
        self.agents = self._named(Agent)
        self.tools = self._named(Tool)
        self.policies = self._named(Policy)
        self.teams = self._named(Team)
        self.missions = self._named(Mission)
        self.settings = next(iter(self._named(Settings).values()), None) or Settings()

    def file_of(self, ref: Ref) -> str | None:
        """None for what no file defines, such as a built-in provider."""
        return self._places[ref][0] if ref in self._places else None

    def agents_of(self, mission: Mission) -> dict[str, Agent]:
        """The lead first. Of a stalled mission, only the agents that loaded."""
        team = self.teams.get(mission.team or "")
        names = [team.lead, *(member.agent for member in team.members)] if team else [mission.agent or ""]
        return {name: self.agents[name] for name in names if name in self.agents}

    def tools_of(self, mission: Mission) -> dict[str, Tool]:
        names = (name for agent in self.agents_of(mission).values() for name in agent.tools)
        return {name: self.tools[name] for name in names if name in self.tools}

    def refuse(self, ref: Ref, problem: Problem) -> None:
        """Report a problem, and stall the spec that has it along with all that depends on that."""
        if problem not in self.problems:
            insort(self.problems, problem)
        self._stall(ref, problem)

    def _stall(self, ref: Ref, problem: Problem) -> None:
        self.halted |= ref.kind in HALTING_KINDS
        # Callers make paths of these names.
        if ref.is_well_formed and ref not in self.stalled:
            self.stalled[ref] = problem
            for dependent in self._dependents[ref]:
                self._stall(dependent, problem)

    def _add(self, path: str, definition: Definition) -> None:
        self.problems += definition.problems
        ref = definition.ref
        if ref is None:
            return
        line = definition.root.line_of("metadata", "name")
        if definition.problems:
            self._stall(ref, definition.problems[0])
        if not ref.is_well_formed:
            return
        if ref in self._places:
            cause = "{} is already defined at {}:{}".format(ref, *self._places[ref])
            self._reject(ref, Problem(path, line, cause, "Rename or remove one of the two."))
            return
        self._places[ref] = path, line
        if definition.document:
            self.documents[ref] = definition.document

    def _add_unreadable(self, file: SpecFile) -> None:
        unreadable = {ref: problem for ref, problem in file.lost.items() if ref not in self._places}
        if file.syntax_problem:
            self.problems.append(file.syntax_problem)
            unreadable = dict.fromkeys(file.presumed, file.syntax_problem)
        for ref, problem in unreadable.items():
            self._reject(ref, problem)
            if ref.is_well_formed:
                self._places.setdefault(ref, (file.path, problem.line))

    def _reject(self, ref: Ref, problem: Problem) -> None:
        self.problems.append(problem)
        self.documents.pop(ref, None)
        self._stall(ref, problem)

    def _check_settings(self) -> None:
        refs = [ref for ref in self.documents if ref.kind == "Settings"]
        for ref in refs[1:]:
            cause = "there can be only one Settings, and another is at {}:{}".format(*self._places[refs[0]])
            self._reject(ref, Problem(*self._places[ref], cause, "Merge the two."))

    def _link(self, path: str, definition: Definition, defined: Collection[Ref]) -> None:
        if not (ref := definition.ref):
            return
        for reference in references(ref.kind, definition.root):
            self._dependents[reference.target].append(ref)
            if reference.target in self.stalled:
                self._stall(ref, self.stalled[reference.target])
            elif reference.target not in defined:
                can_search = len(self.problems) * len(defined) <= _MAX_NAME_COMPARISONS
                problem = dangling(path, reference, defined if can_search else ())
                self.problems.append(problem)
                self._stall(ref, problem)

    def _built_in_providers(self) -> dict[str, Provider]:
        return {
            name: Provider.model_validate({"type": name})
            for name in BUILT_IN_PROVIDERS
            if Ref("Provider", name) not in self._places
        }

    def _named(self, kind: type[Kind]) -> dict[str, Kind]:
        return {ref.name: each.spec for ref, each in self.documents.items() if isinstance(each.spec, kind)}


def _inside_root(path: str) -> str:
    return posixpath.normpath(path).removeprefix(OWN_ROOT)
