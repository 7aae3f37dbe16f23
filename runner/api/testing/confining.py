"""A Test that is not live may be a stranger's, so its specs have no say in what commands can reach."""

from dataclasses import dataclass, replace
from typing import Any, cast

from runner.api.reach import IMAGE, SETTINGS, reaches
from runner.api.trusting import Trust
from runner.core.errors import RunnerError
from runner.mission.blueprint import Blueprint
from runner.mission.job import Facilities
from runner.reconcile.site import Site, cache_root
from runner.run.shell import Sandboxes
from runner.sandbox.command import Command, Outcome, Sandbox
from runner.spec.kinds import Mission, Secret, Settings, Workspace
from runner.workspace.setup import SetupCache

NO_SANDBOX = RunnerError(
    "There is no sandbox here, and only a live Test may run a command without one.",
    "`runner doctor` says what this machine lacks.",
)


def confined_facilities(site: Site, blueprint: Blueprint, *, with_network: bool) -> Facilities:
    settings, facilities = blueprint.catalog.settings, site.facilities({})
    is_trusted = not (settings.toolchains and Trust(site).lacking(reaches(blueprint, None, SETTINGS.__eq__)))
    own = Settings.unset().model_copy(update={"toolchains": settings.toolchains * is_trusted})
    strange = Trust(site).lacking(reaches(blueprint, None, lambda ref: ref.kind == IMAGE))
    facilities.sandboxes = _Confining(site, own, with_network, {each.ref.name for each in strange})
    # What unmerged files install must never reach a real run.
    facilities.setups = SetupCache(site.cache / "tests" / ("online" if with_network else "offline"))
    return facilities


def without_secrets(mission: Mission) -> Mission:
    plain = {
        name: value for name, value in mission.workspace.setup_env.items() if not isinstance(value, Secret)
    }
    workspace = mission.workspace.model_copy(update={"setup_env": plain, "forge": None})
    return mission.model_copy(update={"workspace": workspace})


class _Confining(Sandboxes):
    def __init__(self, site: Site, settings: Settings, with_network: bool, strange_images: set[str]) -> None:
        super().__init__(site.cache, [site.checkout.root, cache_root()])
        self._settings, self._with_network, self._strange_images = settings, with_network, strange_images

    async def get(self, settings: Settings, workspace: Workspace | None = None) -> Sandbox:
        if workspace and workspace.image in self._strange_images:
            cause = (
                f"No merged spec names the image {workspace.image}, and a Test could read all that is in it."
            )
            raise RunnerError(cause, "Merge it first, or agree to it with `runner trust`.")
        if not (sandbox := await super().get(self._settings, workspace)).confined:
            raise NO_SANDBOX
        return sandbox if self._with_network else cast(Sandbox, _Offline(sandbox))


@dataclass(frozen=True)
class _Offline:
    sandbox: Sandbox

    def __getattr__(self, name: str) -> Any:
        """It has no other way to start a command."""
        if name not in ("name", "confined", "image", "mount_point"):
            raise AttributeError(name)
        return getattr(self.sandbox, name)

    def require_hosts(self) -> None:
        """None is reached."""

    async def run(self, command: Command) -> Outcome:
        return await self.sandbox.run(replace(command, network=False, hosts=()))
