"""Whether this machine can do a duty for the merged specs. Nothing is changed, and no model is asked."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from runner.api import examining
from runner.api.deploying.connecting import connect
from runner.api.deploying.duty import Duty
from runner.api.findings import Caution, Finding, attempt, from_error
from runner.core.errors import InvalidSpecs, RunnerError
from runner.core.text import plural
from runner.mission.exposure import exposures
from runner.mission.secrets import unlock_in
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.spec.kinds import Secret
from runner.spec.kinds.secret import secrets_in


def trial(folder: Path, origin: str, duty: Duty) -> list[Finding]:
    """In the empty folder of a new release."""
    try:
        connect(folder, origin)
        with Site(folder) as site:
            found = list(findings(observer := Observer(site), observer.observe(), duty))
    except RunnerError as error:
        return [from_error("remote", error)]
    return [replace(each, detail=site.redactor.text(each.detail)) for each in found]


def findings(observer: Observer, world: World, duty: Duty) -> Iterator[Finding]:
    site, catalog = observer.site, world.catalog
    yield attempt("specs", partial(_specs, world))
    withdrawn = list(secrets_in([catalog.settings.signing, catalog.settings.relay]))  # from the environment
    for secret in duty.secrets(catalog):
        yield attempt(f"secret {secret}", partial(_secret, site, secret, secret in withdrawn))
    yield from (from_error("secrets", each) for each in exposures(catalog))
    yield attempt("push", partial(_push, observer))
    if duty.advances:
        yield attempt("sandbox", partial(examining.sandbox, catalog.settings.sandbox))


def _specs(world: World) -> str:
    if problems := world.problems:
        first, kind = problems[0], InvalidSpecs if world.catalog.halted else Caution
        cause = f"{plural(len(problems), 'problem')}, from {first.file}:{first.line}: {first.cause}"
        raise kind(cause, "`runner validate` shows each, and what to do.")
    return f"those of {world.branch_name} at {world.specs.commit[:7]} are valid"


def _secret(site: Site, secret: Secret, is_withdrawn: bool) -> str:
    if secret.env and is_withdrawn and site.withdraw(secret):
        return "this machine has it"
    if lack := unlock_in(secret, site.redactor).get(str(secret)):
        name = shlex.quote(str(secret))
        how = f"Set it; `runner deploy ssh` sends it with `--env {name}`." if secret.env else ""
        raise RunnerError(lack.cause, f"{lack.suggestion or how} To do without: `--without {name}`.".strip())
    return "this machine has it"


def _push(observer: Observer) -> str:
    observer.store.require_key()
    if observer.store.link is not observer.site.origin:
        examining.push(observer.store.link)
    return examining.push(observer.site.origin)
