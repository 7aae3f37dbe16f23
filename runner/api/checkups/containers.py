"""Tries each workspace's image, and looks for containers that should be gone."""

from collections.abc import Iterator
from functools import partial

from runner.api import sandboxing
from runner.api.findings import Caution, Finding, attempt, from_error
from runner.core.errors import RunnerError
from runner.mission.blueprint import Blueprint
from runner.reconcile.site import Site
from runner.run.shell import containers_of
from runner.spec.kinds import Workspace


def findings(site: Site, blueprint: Blueprint) -> Iterator[Finding]:
    workspaces = (each.workspace for each in blueprint.catalog.missions.values() if each.workspace.image)
    for each in {(each.image, repr(each.limits), bool(each.network)): each for each in workspaces}.values():
        yield attempt(f"image {each.image}", partial(_tried, site, each))
    for sandbox in sandboxing.listed(site.cache):
        if sandbox.alert:
            yield from_error(f"{sandbox.state} sandbox", Caution(sandbox.alert))


def _tried(site: Site, workspace: Workspace) -> str:
    try:
        sandbox = containers_of(workspace, site.cache, tidy=False)
    except RunnerError as error:
        raise Caution(f"{error.cause} Its runs are left to another runner.", error.suggestion) from error
    limits = ", ".join(workspace.limits.model_dump(exclude_none=True))
    return f"it runs under {sandbox.name}, " + (f"which holds it to {limits}" if limits else "without limits")
