"""`doctor --production`: whether the merged specs and this machine are fit to be left alone."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from stat import S_IROTH, S_IXOTH

from runner.api import examining, inspecting
from runner.api.checkups import clis, containers
from runner.api.deploying import fitness
from runner.api.deploying.duty import Duty
from runner.api.deploying.on_host import LEAST_BYTES, ROOMY_BYTES
from runner.api.findings import Caution, Finding, attempt, from_error
from runner.core.errors import RunnerError
from runner.core.text import one_line
from runner.mission.exposure import secret_files
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.reconcile.teams import require_teams
from runner.reconcile.world import World
from runner.spec.catalog import Catalog


def judge(folder: Path, duty: Duty, notice: Callable[[str], None]) -> Iterator[Finding]:
    yield attempt("git", partial(examining.git_version, folder))
    yield attempt("user", _user)
    with Site(folder) as site:
        try:
            world = (observer := Observer(site)).observe()
        except RunnerError as error:
            yield from_error("remote", error)
            return
        require_teams(world.catalog, duty.teams)
        for found in _findings(observer, world, duty, notice):
            yield replace(found, detail=site.redactor.text(found.detail))


def _findings(
    observer: Observer, world: World, duty: Duty, notice: Callable[[str], None]
) -> Iterator[Finding]:
    site, catalog = observer.site, world.catalog
    for found in fitness.findings(observer, world, duty):
        # With nobody there, a spec that is invalid or a command that is unconfined is no mere warning.
        is_grave = found.status == "warning" and found.check in ("specs", "sandbox")
        yield replace(found, status="failed", exit_code=3) if is_grave else found
    if catalog.halted:
        return
    yield attempt("remote", partial(_remote, observer))
    yield attempt("disk", partial(_disk, site.cache))
    for check, test in _OF_SPECS.items():
        yield attempt(check, partial(test, catalog))
    yield from _secret_files(catalog)
    if catalog.settings.gateway.public_keys:
        yield attempt("gateway", partial(_gateway, catalog))
    seconds = duty.stop_seconds(catalog)
    yield Finding("stopping", "ok", f"a service needs up to {seconds} seconds between SIGTERM and SIGKILL")
    yield from inspecting.privacy(site, catalog.settings)
    yield from inspecting.forge(site, catalog)
    yield from (found for part in (clis, containers) for found in part.findings(site, world.blueprint))
    seats = (seat for name in duty.missions(catalog) for seat in catalog.seats_of(catalog.missions[name]))
    for model in sorted({agent.model for seat in seats for agent in seat.variants} & set(catalog.models)):
        provider = catalog.providers.get(model.partition("/")[0])
        if provider and not any(str(key) in duty.without for key in provider.secrets()):
            yield attempt(model, partial(examining.model_answers, model, catalog, notice))


def _user() -> str:
    if os.geteuid() == 0:
        raise RunnerError("It is root, and Tools and MCP servers run outside the sandbox.", "Use another.")
    return "not root"


def _remote(observer: Observer) -> str:
    if (remote := observer.store.link.remote).is_local:
        raise Caution("The state is on this machine, and would be lost with it.", "Keep it on a server.")
    if remote.url.startswith(("http://", "git://")):
        raise RunnerError(f"Tokens and transcripts go to {remote.url} unencrypted.", "Use HTTPS or SSH.")
    return f"the state is kept at {remote.url}"


def _disk(cache: Path) -> str:
    free = shutil.disk_usage(cache).free
    said = f"{free / 10**9:.1f} GB are free for the cache"
    if free < ROOMY_BYTES:
        kind = RunnerError if free < LEAST_BYTES else Caution
        raise kind(f"Only {said}.", "Make room, or move it with RUNNER_CACHE.")
    return said


def _budget(catalog: Catalog) -> str:
    budgets = (each for policy in catalog.policies.values() for each in policy.budgets)
    if not any((each.usd or each.tokens) and not (each.match.team or each.match.labels) for each in budgets):
        advice = "Give a Policy `budgets: [{per: day, usd: 50}]`."
        raise RunnerError("Each run has a ceiling, but nothing limits what all spend together.", advice)
    return "a Policy limits what all runs spend together"


def _signing(catalog: Catalog) -> str:
    if not catalog.settings.signing:
        raise Caution("Whoever can push to the state branch can forge it.", "Set `signing` in Settings.")
    return "the state is signed"


def _alerts(catalog: Catalog) -> str:
    channels = {name: each for name, each in catalog.channels.items() if each.announces and not each.suspend}
    heard = [name for name, each in channels.items() if any(fnmatch("run.failed", e) for e in each.events)]
    if not heard:
        raise Caution("Nobody is told when a run fails.", "Add a Channel that announces `run.failed`.")
    if all(channels[name].match.team or channels[name].match.labels for name in heard):
        raise Caution("Only the failures of some runs are announced.", "Add a Channel without a `match`.")
    return f"failed runs are announced on {', '.join(heard)}"


def _secret_files(catalog: Catalog) -> Iterator[Finding]:
    for file in map(Path.resolve, secret_files(catalog)):
        if file.stat().st_mode & S_IROTH and all(each.stat().st_mode & S_IXOTH for each in file.parents):
            error = RunnerError(f"Every user of this machine can read {file}.", "Run `chmod o-r` on it.")
            yield from_error("secrets", error)


def _gateway(catalog: Catalog) -> str:
    if plain := [url for url in catalog.settings.gateway.urls if url.startswith("http://")]:
        raise RunnerError(f"Tokens go to {', '.join(plain)} unencrypted.", "Put a proxy with TLS in front.")
    if lasting := [name for name, token in catalog.tokens.items() if not token.expires]:
        raise Caution(f"These Tokens never expire: {one_line(', '.join(lasting))}.", "Give each `expires`.")
    return "none of its `urls` lacks TLS, and every Token expires"


_OF_SPECS = {"budget": _budget, "signing": _signing, "alerts": _alerts}
