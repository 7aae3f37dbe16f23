"""Where the runner works: the user's checkout, its remote, and a cache that can be deleted."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from platformdirs import user_cache_path

from runner.core.errors import RunnerError
from runner.core.ids import digest
from runner.core.secrets import Redactor
from runner.git.checkout import Checkout
from runner.git.clone import Clone
from runner.git.link import Link
from runner.git.remote import Remote, signed_in
from runner.git.repository import Repository
from runner.git.signing import Keyring

# A warm query needs none of these, and they take longer to import than it does to run.
if TYPE_CHECKING:
    from runner.mission.job import Facilities
    from runner.run.events import Note
    from runner.run.holder import LiveJournals
    from runner.spec.kinds import Secret, Settings
    from runner.workspace.sources import Sources


def cache_root() -> Path:
    return Path(os.environ.get("RUNNER_CACHE") or user_cache_path("runner")).resolve()


@cache
def _withdrawn(variable: str) -> str:
    """Takes a secret out of the environment, so that no child process inherits it and no spec can name it."""
    return os.environ.pop(variable, "").replace("\r", "").strip()


class Site:
    def __init__(self, inside: Path) -> None:
        self.checkout = Checkout(inside)
        self.redactor = Redactor()
        self.rider: dict[str, bytes | None] = {}  # files that go with the first write to the state
        self.attest: Callable[[Sequence[Note]], None] = lambda notes: None  # told before they are written
        self._repositories: list[Repository] = []
        self._links: list[Link] = []
        self._is_abandoned = False
        self._others: dict[tuple[str, str], Link] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for repository in self._repositories:
            repository.close()

    @cached_property
    def user(self) -> str:
        """In whose name things are done. A gateway puts its caller here."""
        return self.checkout.user

    @cached_property
    def cache(self) -> Path:
        """Shared by all clones of one remote on this machine."""
        path = cache_root() / digest([self.checkout.origin.url, self.checkout.object_format])[-16:]
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return path

    @cached_property
    def live(self) -> "LiveJournals":
        from runner.run.holder import LiveJournals

        return LiveJournals(self.cache)

    @cached_property
    def origin(self) -> Link:
        """For specs and state. Commands never see this repository."""
        self.redactor.add(self.checkout.origin.secrets)
        return self.link(self.repository(self.cache / "own.git"), self.checkout.origin, thin=True)

    @cached_property
    def source(self) -> Link:
        """For workspaces, which have the spec branch's whole history."""
        self.redactor.add(self.checkout.origin.secrets)
        return self.link(self.repository(self.cache / "source.git"), self.checkout.origin, thin=False)

    def workspace_link(self, source: Mapping[str, str], token: "Secret | None") -> Link:
        """For the files of a workspace with that source."""
        if not (kind := next((each for each in ("repository", "folder", "zip") if each in source), None)):
            return self.source
        name, password = source[kind], token.value if token else ""
        key = f"{kind} {name}", password
        if key not in self._others:
            remote = self._other_remote(name, password) if kind == "repository" else None
            repository = self.repository(self.cache / f"other-{digest([kind, name])[-16:]}.git")
            # A folder or a zip has no remote but its own cache.
            remote = remote or self.checkout.remote(str(repository.path))
            self.redactor.add(remote.secrets)
            self._others.setdefault(key, self.link(repository, remote, thin=False))
        return self._others[key]

    def sources(self, scratch: Path) -> "Sources":
        from runner.workspace.sources import Sources

        return Sources(self.workspace_link, scratch, self.origin.repository)

    def _other_remote(self, url: str, password: str) -> Remote:
        return self.checkout.remote(signed_in(url, password)).beside(
            self.checkout.origin, signs_in=bool(password)
        )

    def link_to_state(self, url: str | None) -> Link:
        return self.link(self.origin.repository, self.checkout.remote(url), thin=True) if url else self.origin

    def state_link(self, settings: "Settings") -> Link:
        link, signing = self.link_to_state(settings.state_remote), settings.signing
        link.clone = Clone(self.checkout, tracks_state=link is self.origin and self.checkout.has_remote)
        link.keyring = None
        if signing:
            key, is_encrypted = cache(partial(self.private_key, signing.key)), bool(signing.key.sops)
            if not is_encrypted:
                key()  # at once, before a child process can inherit it
            link.keyring = Keyring(signing.public_keys, str(signing.key), key, is_encrypted)
        return link

    def private_key(self, secret: "Secret") -> str:
        if secret.sops and (lack := secret.open()):
            raise RunnerError(f"This runner cannot sign. {lack.cause}", lack.suggestion)
        key = _withdrawn(secret.env) if secret.env else secret.value.strip()
        # Line by line, however they end. The first two and the last are the same in every key.
        self.redactor.add(key.splitlines()[2:-1])
        return key

    def withdraw(self, secret: "Secret") -> str:
        """Its value, which from now on no command inherits and no journal shows."""
        value = _withdrawn(secret.env) if secret.env else secret.value.strip()
        self.redactor.add([value])
        return value

    def facilities(self, wires: dict[str, str]) -> "Facilities":
        from runner.mission.job import Facilities

        return Facilities(self.cache, [self.checkout.root, cache_root()], wires)

    def abandon(self) -> None:
        """Ends the transfers that other threads wait for, and any that they start."""
        self._is_abandoned = True
        for link in self._links:
            link.abandoned.set()

    def link(self, repository: Repository, remote: Remote, *, thin: bool) -> Link:
        self._links.append(link := Link(repository, remote, thin=thin))
        if self._is_abandoned:
            self.abandon()
        return link

    def repository(self, path: Path) -> Repository:
        self._repositories.append(Repository(path, self.checkout.object_format))
        return self._repositories[-1]
