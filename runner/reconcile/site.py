"""Where the runner works: the user's checkout, its remote, and a cache that can be deleted."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from platformdirs import user_cache_path

from runner.core.ids import digest
from runner.core.secrets import Redactor
from runner.git.checkout import Checkout
from runner.git.link import Link
from runner.git.repository import Repository
from runner.run.holder import LiveJournals
from runner.spec.kinds import Settings

if TYPE_CHECKING:
    from runner.mission.job import Facilities


def cache_root() -> Path:
    return Path(os.environ.get("RUNNER_CACHE") or user_cache_path("runner")).resolve()


class Site:
    def __init__(self, inside: Path) -> None:
        self.checkout = Checkout(inside)
        self.redactor = Redactor()
        self._repositories: list[Repository] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for repository in self._repositories:
            repository.close()

    @cached_property
    def cache(self) -> Path:
        """Shared by all clones of one remote on this machine."""
        path = cache_root() / digest([self.checkout.origin.url, self.checkout.object_format])[-16:]
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return path

    @cached_property
    def live(self) -> LiveJournals:
        return LiveJournals(self.cache)

    @cached_property
    def origin(self) -> Link:
        """For specs and state. Commands never see this repository."""
        self.redactor.add(self.checkout.origin.secrets)
        return Link(self.repository(self.cache / "own.git"), self.checkout.origin, thin=True)

    @cached_property
    def source(self) -> Link:
        """For workspaces, which have the spec branch's whole history."""
        self.redactor.add(self.checkout.origin.secrets)
        return Link(self.repository(self.cache / "source.git"), self.checkout.origin, thin=False)

    def state_link(self, settings: Settings) -> Link:
        if not settings.state_remote:
            return self.origin
        return Link(self.origin.repository, self.checkout.remote(settings.state_remote), thin=True)

    def facilities(self, wires: dict[str, str]) -> "Facilities":
        from runner.mission.job import Facilities

        return Facilities(self.cache, [self.checkout.root, cache_root()], wires)

    def repository(self, path: Path) -> Repository:
        self._repositories.append(Repository(path, self.checkout.object_format))
        return self._repositories[-1]
