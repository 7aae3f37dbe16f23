"""Checking specs, and previewing a pass. No secret, tool or model is touched."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from runner.api import match_faults
from runner.api.checkups import research
from runner.api.testing.vetting import with_tests
from runner.core.errors import UsageError
from runner.git.checkout import Checkout
from runner.mission.blueprint import Blueprint, Files
from runner.mission.personas import PERSONA_FILES
from runner.reconcile.files import WorkTree
from runner.spec import layout
from runner.spec.catalog import Catalog, Ref, load
from runner.spec.problems import Problem
from runner.workspace.changes import unmatched


@dataclass(frozen=True)
class Validation:
    specs: int
    problems: list[Problem]
    notices: list[str]


def validate(checkout: Checkout, paths: Sequence[Path] = ()) -> Validation:
    """Specs refer to each other, so all are read; `paths` adds files, and narrows what is reported."""
    files = WorkTree(checkout)
    chosen = [_files_at(checkout, path) for path in paths]
    named = {file for group in chosen for file in group}
    blueprint = checked(files, named)
    # Files that people supplied lie in folders beside them.
    folder = PurePosixPath(layout.approval_path(blueprint.root, "any")).parent
    approvals = [path for path in files.below([str(folder)]) if PurePosixPath(path).parent == folder]
    decided = load(files.read(approvals))
    stale = "If its request no longer waits, delete the file."
    decided.problems = [replace(each, suggestion=f"{each.suggestion} {stale}") for each in decided.problems]
    catalogs, skills = [blueprint.catalog, decided], _asked_about(blueprint, named)
    result = Validation(
        skills
        + sum(not paths or each.file in named for catalog in catalogs for each in catalog.documents.values()),
        [problem for catalog in catalogs for problem in catalog.problems],
        [
            *blueprint.catalog.notices,
            *blueprint.skills.notices(),
            *_never_read(blueprint.root, named),
            *_idle(checkout, blueprint.catalog),
            *research.notices(blueprint.catalog, blueprint.catalog.agents),
        ],
    )
    if not paths:
        return result
    # A named spec is not valid while something that it depends on is broken.
    roots = {
        problem
        for ref, problem in blueprint.catalog.stalled.items()
        if blueprint.catalog.file_of(ref) in named
    }
    return replace(result, problems=[each for each in result.problems if each.file in named or each in roots])


def checked(files: Files, named: Set[str] = frozenset(), before: Catalog | None = None) -> Blueprint:
    """With the faults that no pass looks for. It may leave out those that the specs had `before`."""
    blueprint = with_tests(files, also=sorted(named))
    match_faults.check(blueprint.catalog)
    # That takes a process of its own.
    if blueprint.catalog.queries and not (before and _asking(before) == _asking(blueprint.catalog)):
        from runner.api import query_faults

        query_faults.check(blueprint.catalog)
    _asked_about(blueprint, named)
    return blueprint


def _asking(catalog: Catalog) -> tuple[object, ...]:
    return catalog.queries, catalog.policies


def _asked_about(blueprint: Blueprint, paths: Set[str]) -> int:
    """How many skills are named, if nothing else is. A fault of theirs is then a problem, and no notice."""
    if not (paths and all(layout.is_among_skills(blueprint.root, path) for path in paths)):
        return 0
    library, problems = blueprint.skills, blueprint.catalog.problems
    skills = [each for each in library.needed(library.names).values() if each.file in paths]
    problems += [each for each in skills if isinstance(each, Problem) and each not in problems]
    return len(skills)


def _never_read(root: str, paths: set[str]) -> Iterator[str]:
    folders = tuple(f"{root}{folder}/" for folder in layout.FOLDERS)
    for path in sorted(filter(layout.is_spec_file, paths)):
        if not (path.startswith(folders) or layout.is_among_skills(root, path)):
            yield f"{path}: a pass never reads this, since it is not under {', '.join(folders)}"


def _idle(checkout: Checkout, catalog: Catalog) -> Iterator[str]:
    """One wrong letter in `protect` turns off the guard that success depends on."""
    here = {name: mission for name, mission in catalog.missions.items() if not mission.workspace.source}
    users = {pattern: name for name, mission in here.items() for pattern in mission.protect}
    for pattern in unmatched(list(users), checkout.files()) if users else ():
        file = catalog.file_of(Ref("Mission", users[pattern]))
        yield f"{file}: `protect` has {pattern!r}, which matches no file"


def _files_at(checkout: Checkout, path: Path) -> list[str]:
    if not path.exists():
        raise UsageError(
            f"There is no {path}.", "Name a spec file or a folder, or nothing to check all specs."
        )
    if path.is_file() and not (layout.is_spec_file(path.name) or path.name in PERSONA_FILES):
        raise UsageError(f"{path} would never be read as a spec.", "End its name in .yaml.")
    found = [each.resolve() for each in (path.rglob("*") if path.is_dir() else [path]) if each.is_file()]
    root = checkout.root
    return [str(each.relative_to(root) if each.is_relative_to(root) else each) for each in found]
