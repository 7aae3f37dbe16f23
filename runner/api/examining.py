"""Checks the set-up, and goes on after each failure. Nothing is changed."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from runner.api import fitting, inspecting, probing, secrets
from runner.api.checkups import channels, clis, containers, knowledge, remotes, servers
from runner.api.defaults import SET_A_KEY, models_with_keys
from runner.api.findings import Caution, Finding, attempt, from_error
from runner.api.reach import reaches
from runner.api.trusting import Confirm, Trust
from runner.api.validating import validate
from runner.core import clock
from runner.core.errors import InvalidSpecs, RunnerError
from runner.core.text import dollars, plural
from runner.git import lfs
from runner.git.link import Link, Update
from runner.git.local import unmerged_branch
from runner.git.process import Git
from runner.git.repository import Commit
from runner.mission.blueprint import read_blueprint
from runner.reconcile.files import WorkTree
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.sandbox.choice import BACK_ENDS, survey
from runner.spec.catalog import Catalog, load
from runner.state import branch, keys

OLDEST_GIT = (2, 31)
TRIAL_REF = "refs/heads/runner/doctor"


def examine(folder: Path, notice: Callable[[str], None], confirm: Confirm) -> Iterator[Finding]:
    """`notice` is told of each request to a model before it is made."""
    yield attempt("git", partial(git_version, folder))
    catalog = load({})
    with ExitStack() as stack:
        try:
            site = stack.enter_context(Site(folder))
            blueprint = read_blueprint(WorkTree(site.checkout))
        except RunnerError as error:
            yield from_error("repository", error)
        else:
            catalog = blueprint.catalog
            try:
                # No Tool is run here.
                used = reaches(blueprint, unmerged_branch(site.checkout), lambda ref: ref.kind != "Tool")
                Trust(site).require(used, confirm)
            except RunnerError as error:
                yield attempt("specs", partial(_specs, site))
                yield from_error(
                    "trust", RunnerError(f"{error.cause} Nothing more was tested.", error.suggestion)
                )
                return
            parts = (secrets, servers, clis, containers, remotes, knowledge, channels)
            reached = (found for part in parts for found in part.findings(site, blueprint))
            for found in chain(_repository(site, catalog), reached):
                yield replace(found, detail=site.redactor.text(found.detail))
    yield attempt("sandbox", partial(sandbox, catalog.settings.sandbox))
    workspaces = {name: mission.workspace for name, mission in catalog.missions.items()}
    if limited := [name for name, each in workspaces.items() if each.network and not each.image]:
        yield attempt("network", partial(_network, catalog.settings.sandbox, limited))
    yield from _models(catalog, notice)


def git_version(folder: Path) -> str:
    version = Git(folder).text("version").removeprefix("git ")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        raise RunnerError(f"{version} is too old.", "Install git {}.{} or newer.".format(*OLDEST_GIT))
    return version


def _repository(site: Site, catalog: Catalog) -> Iterator[Finding]:
    git = Git(site.checkout.root)
    if git.attempt("ls-files", ":(attr:filter=lfs)").stdout:
        yield attempt("git-lfs", partial(_lfs, git))
    yield attempt("specs", partial(_specs, site))
    yield attempt("remote", partial(_remote, site))
    yield attempt("state", partial(_state, site, catalog))
    yield attempt("push", lambda: push(site.origin))
    if catalog.settings.state_remote:
        yield attempt("state push", lambda: push(site.state_link(catalog.settings)))
    if not catalog.halted:
        yield from inspecting.privacy(site, catalog.settings)
        yield from inspecting.forge(site, catalog)
        yield from inspecting.repositories(site, catalog)
        yield from inspecting.filters(site, catalog)
    yield from fitting.workflows(site, catalog)
    yield from inspecting.tools(site, catalog)


def _lfs(git: Git) -> str:
    lfs.require(git)
    return "installed"


def _specs(site: Site) -> str:
    found = validate(site.checkout)
    if found.problems:
        first = found.problems[0]
        cause = f"{plural(len(found.problems), 'problem')}, from {first.file}:{first.line}: {first.cause}"
        raise InvalidSpecs(cause, "`runner validate` shows each, and what to do.")
    if not found.specs:
        raise Caution("There are none yet.", "`runner init` writes a first team.")
    return f"{plural(found.specs, 'spec')}, all valid"


def _remote(site: Site) -> str:
    name = Observer(site).spec_branch(site.origin.refs(*branch.PATTERNS)).removeprefix("refs/heads/")
    place = site.origin.remote.url if site.checkout.has_remote else "this repository, which has no origin"
    return f"specs come from {name} of {place}"


def _state(site: Site, catalog: Catalog) -> str:
    if catalog.halted:
        raise InvalidSpecs("Settings is broken, so its place is not known.", "Correct the specs.")
    link = site.state_link(catalog.settings)
    tip = branch.settled(link, link.refs(*branch.PATTERNS)).tips[branch.BRANCH]
    branch.checked_tree(link, tip)
    try:
        keys.require(link, tip)
    except RunnerError as error:
        raise Caution(error.cause, error.suggestion) from error
    return f"runner/state is at {tip[:7]}" + ("" if link is site.origin else f" on {link.remote.url}")


def push(link: Link) -> str:
    [commit] = link.repository.commit([Commit(None, {}, "Never sent", clock.now())])
    if refused := link.push({TRIAL_REF: Update(None, commit)}, atomic=True, dry_run=True):
        advice = "Get credentials that may push runner/* branches and refs/runner/* there."
        raise RunnerError(f"{link.remote.push_url} refused a dry run: {refused[TRIAL_REF]}", advice)
    return "a dry run passed; it cannot show what hooks, branch rules or file permissions would refuse"


def sandbox(setting: str) -> str:
    if setting in ("ask", "unconfined"):
        approval = "each needs approval" if setting == "ask" else "none needs approval"
        raise Caution(f"Settings turns it off: commands are unconfined, and {approval}.", "Use `auto`.")
    faults = {name: fault for name, fault in survey() if setting in ("auto", name)}
    reasons = [f"{name} does not work: {fault}" for name, fault in faults.items() if fault]
    if working := [name for name, fault in faults.items() if not fault]:
        return "; ".join([f"commands run under {working[0]}", *reasons])
    why = "; ".join(reasons) or "none fits this system"
    remedies = "".join(f"{BACK_ENDS[name].remedy}. " for name in faults)
    if setting == "auto":
        raise Caution(f"There is none: {why}.", f"{remedies}Until then, each command needs approval.")
    raise RunnerError(
        f"Settings names {setting}, but {why}.", f"{remedies}`sandbox: auto` takes any that works."
    )


def _network(setting: str, missions: list[str]) -> str:
    name = next((name for name, fault in survey() if not fault and setting in ("auto", name)), None)
    if name == "bubblewrap":
        return "commands reach only the hosts that their workspace lists"
    listed, advice = ", ".join(missions), "Run the passes on Linux with bubblewrap, or remove `network`."
    if name:
        raise Caution(f"{name} cannot limit commands to hosts, so these cannot run here: {listed}.", advice)
    raise Caution(f"There is no sandbox, so the commands of these can reach any host: {listed}.", advice)


def _models(catalog: Catalog, notice: Callable[[str], None]) -> Iterator[Finding]:
    in_use = [model for model in catalog.models if model.partition("/")[0] in catalog.providers]
    models = dict.fromkeys(in_use if catalog.agents or catalog.problems else models_with_keys())
    if not (models or catalog.problems or catalog.agents):
        yield from_error("models", Caution("No agent names one, and no key is set.", f"{SET_A_KEY}."))
    for model in models:
        yield attempt(model, partial(model_answers, model, catalog, notice))


def model_answers(model: str, catalog: Catalog, notice: Callable[[str], None]) -> str:
    probe = probing.Probe(model, catalog.providers)
    if probe.provider.type == "scripted":
        return "scripted, so it needs no key and costs nothing"
    probe.require_secrets("Set it, or change the agents' `model`.")
    price = (
        "its price is unknown" if probe.most_usd is None else f"it costs at most {dollars(probe.most_usd)}"
    )
    notice(f"Sending {model} one real request for {probing.OUTPUT_TOKENS} tokens; {price}.")
    took, key = clock.format_duration(probe.seconds_to_answer()), probe.provider.key()
    answered = f"answered in {took}, with {f'the key in {key}' if key else 'no key variable'}"
    if probe.most_usd is None:
        advice = "Add it to the `prices` of a Provider spec. Until then only a budget in tokens applies."
        raise Caution(f"{answered}, but its price is unknown", advice)
    return f"{answered}; its price is known"
