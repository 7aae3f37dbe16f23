"""The specs of one revision, with the prompts and scripts that they bring, checked as a whole."""

import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from runner.agent.prompts import Prompts, is_prompt
from runner.channels.layout import is_wording
from runner.mission.personas import PERSONA_FILES, Personas
from runner.mission.vetting import outside, scopes, servers, skills
from runner.models.options import option_problems
from runner.models.pricing import price_of
from runner.models.scripted import script_problems
from runner.run.matching import Labelled, covers_run, is_named
from runner.run.spending import all_shared
from runner.spec import coherence, layout, tokens
from runner.spec.catalog import Catalog, Ref, load
from runner.spec.kinds import Mission
from runner.spec.kinds.workspace import is_on_machine
from runner.spec.problems import Problem

if TYPE_CHECKING:
    from runner.channels.wording import Wording
    from runner.mission.skills.library import Library

_COMMIT_IT = "Commit it, and give its path from the root of the repository."


class Files(Protocol):
    """A commit, or a work tree."""

    def names(self) -> Collection[str]:
        """What is at the top level."""

    def below(self, folders: Iterable[str]) -> Iterable[str]: ...

    def has(self, path: str, *, folder: bool = False) -> bool:
        """Whether it is a plain file, or a folder."""

    def read(self, paths: Iterable[str]) -> Mapping[str, bytes]:
        """Leaves out what is not a plain file."""


@dataclass(frozen=True)
class Blueprint:
    root: str
    catalog: Catalog
    prompts: Prompts
    scripts: dict[str, bytes]  # by provider
    doubtful: set[str]  # files that do not show what they define
    files: Files
    wordings: Mapping[str, bytes] = field(default_factory=dict)  # the templates of messages

    @cached_property
    def wording(self) -> "Wording":
        from runner.channels.wording import Wording

        return Wording(self.root, self.wordings)

    @cached_property
    def skills(self) -> "Library":
        from runner.mission.skills.library import Library

        return Library(self.files, self.root, self.catalog)

    @cached_property
    def personas(self) -> Personas:
        return Personas(self.files, self.catalog)


def read_blueprint(
    files: Files, last_defined: Mapping[str, list[Ref]] = {}, also: Iterable[str] = ()
) -> Blueprint:
    """Tests are read only if `also` names their files."""
    root = layout.spec_root(files.names())
    found = files.below(root + folder for folder in layout.FOLDERS)
    paths = [
        path
        for path in {*(each for each in found if not layout.is_among_tests(root, each)), *also}
        if is_read(root, path) and not layout.is_approval_file(root, path)
    ]
    contents = files.read(paths)
    doubtful: set[str] = set()

    def recall(file: str) -> Iterable[Ref]:
        doubtful.add(file)
        return last_defined.get(file, ())

    catalog = load(contents, recall)
    catalog.notices += [
        f"{path}: skipped, since it is a link" for path in sorted(paths) if path not in contents
    ]
    scripts = _read_scripts(files, catalog)
    wordings = {path: content for path, content in contents.items() if is_wording(root, path)}
    blueprint = Blueprint(root, catalog, Prompts(root, contents), scripts, doubtful, files, wordings)
    catalog.notices += blueprint.wording.notices() if wordings else ()
    _check_options(catalog)
    faults = [*coherence.faults(catalog), *_budget_faults(catalog), *_file_faults(files, catalog)]
    if (
        catalog.tools
        or catalog.servers
        or catalog.policies
        or any(each.requires or each.forge for each in catalog.missions.values())
    ):
        from runner.mission import toolkit

        faults += toolkit.mission_faults(catalog)
        for fault in list(toolkit.naming_faults(catalog)):
            _refuse(catalog, *fault)
    for name, keys, cause, suggestion in faults:
        origin = catalog.origins[name]
        catalog.refuse(origin.document.ref, origin.problem(keys, cause, suggestion))
    for name, keys, cause, suggestion in [*tokens.faults(catalog), *_token_budget_faults(catalog)]:
        _refuse(catalog, Ref("Token", name), keys, cause, suggestion)
    for part in (outside, scopes, servers, skills):
        part.check(blueprint)
    for problem in blueprint.prompts.problems():
        for name in catalog.missions or [""]:
            catalog.refuse(catalog.defining(Ref("Mission", name)), problem)
    return blueprint


def is_read(root: str, path: str) -> bool:
    """Whether a file in the spec folders is a spec, a template, a persona's or a skill's main one."""
    if layout.is_fixture(root, path):
        return False
    is_spec = layout.is_spec_file(path) and not layout.is_among_skills(root, path)
    is_template = is_prompt(root, path) or is_wording(root, path)
    return is_spec or is_template or posixpath.basename(path) in PERSONA_FILES


def _read_scripts(files: Files, catalog: Catalog) -> dict[str, bytes]:
    paths = {name: posixpath.normpath(each.script) for name, each in catalog.providers.items() if each.script}
    contents = files.read(paths.values())
    for name, path in paths.items():
        ref = Ref("Provider", name)
        if path not in contents:
            _refuse(catalog, ref, ("script",), f"there is no file {path!r}", _COMMIT_IT)
            continue
        for problem in script_problems(path, contents[path]):
            catalog.refuse(ref, problem)
    return {name: contents[path] for name, path in paths.items() if path in contents}


def _check_options(catalog: Catalog) -> None:
    for name, agent in catalog.agents.items():
        if provider := catalog.providers.get(agent.provider):
            for key, cause, suggestion in option_problems(provider, agent):
                _refuse(catalog, Ref("Agent", name), ("options", key), cause, suggestion)


def _file_faults(files: Files, catalog: Catalog) -> Iterator[coherence.Fault]:
    for name, mission in catalog.missions.items():
        yield from ((name, *fault) for fault in file_faults(files, mission))


def file_faults(files: Files, mission: Mission) -> Iterator[tuple[tuple[str | int, ...], str, str]]:
    for index, path in enumerate(mission.materials):
        if not files.has(posixpath.normpath(path)):
            yield ("materials", index), f"there is no file {path!r}", _COMMIT_IT
    source, is_folder = mission.workspace.folder or mission.workspace.zip, bool(mission.workspace.folder)
    if source and not (is_on_machine(source) or files.has(posixpath.normpath(source), folder=is_folder)):
        advice = "Commit it, or give an absolute path to read it from the runner's machine."
        yield ("workspace",), f"there is no {'folder' if is_folder else 'zip'} {source!r}", advice


def _budget_faults(catalog: Catalog) -> Iterator[coherence.Fault]:
    """A dollar budget would promise a ceiling that an unpriced model cannot be held to."""
    in_dollars = [budget.match for budget in all_shared(catalog) if budget.usd]
    for name, mission in catalog.missions.items():
        owner = Labelled(mission.team, catalog.labels_of(name))
        if not (mission.budget.usd or any(covers_run(match, owner) for match in in_dollars)):
            continue
        whose = "the" if mission.budget.usd else "a shared"
        yield from ((name, ("budget", "usd"), *each) for each in _unpriced(catalog, mission, whose))


def _token_budget_faults(catalog: Catalog) -> Iterator[tokens.Fault]:
    for name, token in catalog.tokens.items():
        for each, mission in catalog.missions.items() if token.budget.usd else ():
            if is_named(token.missions, token.teams, each, mission.team):
                yield from ((name, ("budget", "usd"), *fault) for fault in _unpriced(catalog, mission, "the"))


def _unpriced(catalog: Catalog, mission: Mission, whose: str) -> Iterator[tuple[str, str]]:
    for agent in (agent for seat in catalog.seats_of(mission) for agent in seat.variants):
        provider = catalog.providers.get(agent.provider)
        if provider and not price_of(agent.provider, provider, agent.model_name):
            advice = f"Add it to the `prices` of Provider {agent.provider}, or budget in `tokens` alone."
            yield f"{whose} budget is in dollars, but {agent.model} has no known price", advice


def _refuse(catalog: Catalog, ref: Ref, keys: tuple[str | int, ...], cause: str, suggestion: str) -> None:
    document = catalog.documents[ref]
    catalog.refuse(ref, Problem(document.file, document.line_of("spec", *keys), cause, suggestion))
