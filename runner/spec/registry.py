"""The documents of one revision: what loaded, what is broken, and what that holds up."""

import posixpath
from bisect import insort
from collections import defaultdict
from collections.abc import Collection
from typing import TypeVar

from runner.spec.documents import Document, Ref
from runner.spec.files import Definition, SpecFile
from runner.spec.kinds import Fields, Provider, Team, TeamTemplate
from runner.spec.kinds.base import MAX_NAME
from runner.spec.kinds.template import SHIPPED_TEMPLATES
from runner.spec.layout import OWN_ROOT
from runner.spec.problems import Problem
from runner.spec.recognising import HALTING_KINDS
from runner.spec.references import dangling, references

Kind = TypeVar("Kind", bound=Fields)

BUILT_IN_PROVIDERS = ("openai", "anthropic", "google")
BUILT_IN = {
    *(Ref("Provider", name) for name in BUILT_IN_PROVIDERS),
    *(Ref("TeamTemplate", name) for name in SHIPPED_TEMPLATES),
}
# Each suggestion compares against every name, which would make a mass of errors take minutes.
_MAX_NAME_COMPARISONS = 200_000


class Registry:
    def __init__(self, files: list[SpecFile]) -> None:
        self.documents: dict[Ref, Document] = {}
        self.problems: list[Problem] = []
        self.stalled: dict[Ref, Problem] = {}
        self.halted = False
        self._places: dict[Ref, tuple[str, int]] = {}
        self._dependents: defaultdict[Ref, list[Ref]] = defaultdict(list)
        self._files = files  # `read_file` parses none again while it is held

        files = _with_templates(files)
        for file in files:
            for definition in file.definitions:
                self._add(file.path, definition)
        scripts = {_inside_root(each.script) for each in self._named(Provider).values() if each.script}
        # A reply file has a format of its own, and is checked by whoever plays it.
        files = [file for file in files if file.definitions or _inside_root(file.path) not in scripts]
        for file in files:
            self._add_unreadable(file)
        self._check_settings()
        defined = {*self._places, *BUILT_IN}
        for file in files:
            for definition in file.definitions:
                self._link(file.path, definition, defined)
        self.problems = sorted(set(self.problems))

        faulty = {problem.file for problem in self.problems}
        skipped = [file for file in files if file.skipped and file.path not in faulty]
        self.notices = [f"{file.path}: skipped, since {file.skipped}" for file in skipped]

    def broken_maker(self, agent: str) -> Ref | None:
        """A broken Team does not show which agents it makes, so their names must tell."""
        teams = (Ref("Team", agent[:end]) for end, letter in enumerate(agent[:MAX_NAME]) if letter == ".")
        return next((team for team in teams if team in self._places and team not in self.documents), None)

    def refuse(self, ref: Ref, problem: Problem) -> None:
        """Report a problem, and stall the spec that has it along with all that depends on that."""
        if problem not in self.problems:
            insort(self.problems, problem)
        self._stall(ref, problem)

    def _stall(self, ref: Ref, problem: Problem) -> None:
        self.halted |= ref.kind in HALTING_KINDS
        refs = [ref]
        for each in refs:
            # Callers make paths of these names.
            if each.is_well_formed and each not in self.stalled:
                self.stalled[each] = problem
                refs += self._dependents[each]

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
            target = reference.target
            if target.kind == "Agent" and target not in defined:
                target = self.broken_maker(target.name) or target
            self._dependents[target].append(ref)
            if target in self.stalled:
                self._stall(ref, self.stalled[target])
            # What a broken template made would repeat its problem.
            elif target not in defined and not (definition.is_made and ref in self.stalled):
                can_search = len(self.problems) * len(defined) <= _MAX_NAME_COMPARISONS
                problem = dangling(path, reference, defined if can_search else ())
                self.problems.append(problem)
                self._stall(ref, problem)

    def _named(self, kind: type[Kind]) -> dict[str, Kind]:
        return {ref.name: each.spec for ref, each in self.documents.items() if isinstance(each.spec, kind)}


def _with_templates(files: list[SpecFile]) -> list[SpecFile]:
    specs = (each.document.spec for file in files for each in file.definitions if each.document)
    if not any(
        isinstance(spec, TeamTemplate) or (isinstance(spec, Team) and spec.template) for spec in specs
    ):
        return files
    from runner.spec.templating.applying import applied

    return applied(files)


def _inside_root(path: str) -> str:
    return posixpath.normpath(path).removeprefix(OWN_ROOT)
