"""All the specs of one revision: what loaded, what is broken, and what that holds up."""

import posixpath
from bisect import insort
from collections import defaultdict
from collections.abc import Mapping
from typing import TypeVar

from runner.spec.documents import Document, Ref
from runner.spec.files import Definition, LastDefined, SpecFile, read_file
from runner.spec.kinds import Agent, Fields, Mission, Provider, Settings, Team
from runner.spec.layout import OWN_ROOT, is_spec_file
from runner.spec.problems import Problem
from runner.spec.recognising import HALTING_KINDS
from runner.spec.references import dangling, references

__all__ = ["Catalog", "Document", "Ref", "load"]

Kind = TypeVar("Kind", bound=Fields)

BUILT_IN_KEYS = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY", "google": "GEMINI_API_KEY"}
# Each suggestion compares against every name, which would make a mass of errors take minutes.
_MAX_NAME_SEARCHES = 20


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
            self._add_damage(file)
        self._check_settings()
        self._link(files)

        self.notices = [f"{file.path}: skipped, since {file.skipped}" for file in files if _is_skipped(file)]
        self.providers = self._built_in_providers() | self._named(Provider)
        self.agents = self._named(Agent)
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
        if ref in self._places and ref.is_well_formed:
            cause = "{} is already defined at {}:{}".format(ref, *self._places[ref])
            self._reject(ref, Problem(path, line, cause, "Rename or remove one of the two."))
            return
        self._places[ref] = path, line
        if definition.document:
            self.documents[ref] = definition.document

    def _add_damage(self, file: SpecFile) -> None:
        if file.damage:
            self.problems.append(file.damage)
        for ref, problem in file.hidden.items():
            self._places.setdefault(ref, (file.path, problem.line))
            self.documents.pop(ref, None)
            self._stall(ref, problem)

    def _reject(self, ref: Ref, problem: Problem) -> None:
        self.problems.append(problem)
        self.documents.pop(ref, None)
        self._stall(ref, problem)

    def _check_settings(self) -> None:
        first, *others = [ref for ref in self.documents if ref.kind == "Settings"] or [None]
        for ref in others:
            assert first and ref
            cause = "there can be only one Settings, and another is at {}:{}".format(*self._places[first])
            self._reject(ref, Problem(*self._places[ref], cause, "Merge the two."))

    def _link(self, files: list[SpecFile]) -> None:
        defined = {*self._places, *(Ref("Provider", name) for name in BUILT_IN_KEYS)}
        searches = 0
        for file in files:
            for definition in file.definitions:
                if not (ref := definition.ref):
                    continue
                for reference in references(ref.kind, definition.root):
                    self._dependents[reference.target].append(ref)
                    if reference.target not in defined:
                        searches += 1
                        problem = dangling(
                            file.path, reference, defined if searches <= _MAX_NAME_SEARCHES else ()
                        )
                        self.problems.append(problem)
                        self._stall(ref, problem)
                    elif reference.target in self.stalled:
                        self._stall(ref, self.stalled[reference.target])
        self.problems = sorted(set(self.problems))

    def _built_in_providers(self) -> dict[str, Provider]:
        return {
            name: Provider.model_validate({"type": name, "apiKey": {"env": variable}})
            for name, variable in BUILT_IN_KEYS.items()
            if Ref("Provider", name) not in self._places
        }

    def _named(self, kind: type[Kind]) -> dict[str, Kind]:
        return {ref.name: each.spec for ref, each in self.documents.items() if isinstance(each.spec, kind)}


def _is_skipped(file: SpecFile) -> bool:
    return bool(file.skipped) and not file.damage


def _inside_root(path: str) -> str:
    return posixpath.normpath(path).removeprefix(OWN_ROOT)
