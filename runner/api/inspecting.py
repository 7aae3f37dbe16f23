"""`doctor`'s checks of what surrounds the specs: the forge, the workflows and the tools' programs."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from runner.api import automating
from runner.api.findings import Caution, Finding, attempt, from_error
from runner.api.placing import EXPOSED
from runner.api.provisioning import Needs
from runner.core.errors import RunnerError
from runner.core.secrets import unset
from runner.forge import finding
from runner.git.checkout import Checkout
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.spec.catalog import Catalog
from runner.spec.kinds import Settings, Tool
from runner.state.branch import PATTERNS

_SCRIPT = re.compile(r"[\w./-]+\.(sh|bash|py|js|mjs|ts|rb|pl)")
_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|ruby|perl")


def privacy(site: Site, settings: Settings) -> Iterator[Finding]:
    with suppress(RunnerError):  # the checks of the remote say why
        link = site.state_link(settings)
        if finding.is_public(link, settings):
            advice = "Unless you mean that, move the state to a private repository, named by `stateRemote`."
            yield from_error("privacy", Caution(f"{link.remote.url} is public: {EXPOSED}.", advice))


def forge(site: Site, settings: Settings) -> Iterator[Finding]:
    try:
        found = finding.find(site.origin, settings, site.redactor)
        if found is None:
            return
        base = Observer(site).spec_branch(site.origin.refs(*PATTERNS)).removeprefix("refs/heads/")
        obstacles = found.obstacles(base)
    except finding.NoToken as error:
        yield from_error("forge", Caution(error.cause, error.suggestion))
    except RunnerError as error:
        yield from_error("forge", error)
    else:
        yield from (from_error("forge", Caution(*obstacle)) for obstacle in obstacles)
        if not obstacles:
            yield Finding("forge", "ok", f"{found.type}, with no setting in the way")


def workflows(checkout: Checkout, catalog: Catalog) -> Iterator[Finding]:
    for path, forge_type in automating.existing(checkout).items():
        yield attempt(path, partial(_workflow, checkout, path, Needs(forge_type, catalog)))


def tools(checkout: Checkout, catalog: Catalog) -> Iterator[Finding]:
    for name, tool in catalog.tools.items():
        if fault := _missing_program(checkout.root, tool):
            yield from_error(f"tool {name}", fault)
        if missing := unset(tool.secrets):
            advice = "Set it where the passes run. A runner without it leaves those runs to another."
            yield from_error(f"tool {name}", Caution(f"{', '.join(missing)} is not set.", advice))
        if not (fault or missing):
            yield Finding(f"tool {name}", "ok", "its program and its secrets are here; it was not run")


def _workflow(checkout: Checkout, path: str, needs: Needs) -> str:
    words = set(re.findall(r"\w+", automating.read(checkout, path)))
    if missing := [name for name in needs.variables if name not in words]:
        refresh = f"Run `runner init --{needs.forge}` to refresh it"
        if automating.is_edited(checkout, path, needs.forge):
            refresh = "It has your own changes, so add that yourself"
        stored = ", ".join(needs.stored.get(name, name) for name in missing)
        raise Caution(
            f"It does not pass {', '.join(missing)}, so runs that need that will not start in CI.",
            f"{refresh}, and store {stored} on the forge.",
        )
    if needs.forge == "gitlab" and path not in automating.read(checkout, automating.GITLAB_MAIN):
        raise Caution(f"{automating.GITLAB_MAIN} does not include it.", f"Add `include: {path}` there.")
    return "it passes every secret that the specs name"


def _missing_program(root: Path, tool: Tool) -> RunnerError | None:
    program, script = [*tool.command, ""][:2]
    path = tool.env.get("PATH")
    if "/" not in program or program.startswith("/"):
        if not shutil.which(program, path=path if isinstance(path, str) else None):
            return Caution(f"{program} is not installed here.", "Install it where the passes run.")
    elif not ((root / program).is_file() and os.access(root / program, os.X_OK)):
        return RunnerError(f"{program} is not an executable file.", "Commit it, after `chmod +x`.")
    is_script = _INTERPRETER.fullmatch(Path(program).name) and _SCRIPT.fullmatch(script)
    if is_script and not (root / script).is_file():
        return RunnerError(f"There is no file {script}.", "Give its path from the root of the repository.")
    return None
