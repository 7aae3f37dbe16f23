"""What the specs need of a CI job: its secrets, its time and the way to the state."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pydantic import BaseModel

from runner.api.pinning import DISTRIBUTION
from runner.core.errors import UsageError
from runner.forge.address import Address
from runner.forge.base import ForgeType
from runner.forge.tokens import OWN_VARIABLE
from runner.spec.catalog import Catalog
from runner.spec.kinds import Provider, Secret, Settings

STATE_TOKEN = "RUNNER_STATE_TOKEN"
PASS_MINUTES = 50
SPARE_MINUTES = 10  # to install, and to push at the end
LONGEST_JOB_MINUTES = 180  # on GitLab's hosted runners, and by default on Gitea
# No secret may have a name that starts like this.
_RESERVED = {"github": ("GITHUB_",), "gitea": ("GITHUB_", "GITEA_", "FORGEJO_"), "gitlab": ()}


@dataclass(frozen=True)
class Needs:
    forge: ForgeType
    catalog: Catalog

    @property
    def token(self) -> str:
        """The variable that signs in to the forge."""
        named = self.catalog.settings.forge.token
        return named.env if named else OWN_VARIABLE

    @property
    def variables(self) -> list[str]:
        catalog = self.catalog
        # Which key a vendor takes must not depend on what is set on the machine that writes the workflow.
        keys = [provider.secrets({}) for provider in self.providers.values()]
        state = [STATE_TOKEN] if catalog.settings.state_remote else []
        named = _named([keys, catalog.tools, catalog.missions, catalog.settings])
        return sorted({*named, *state, self.token})

    @property
    def stored(self) -> dict[str, str]:
        """The name under which a person stores each variable. GitHub supplies its own token."""
        named = self.catalog.settings.forge.token
        supplied = ("GITHUB_TOKEN", None if named else self.token) if self.forge == "github" else ()
        return {
            name: f"RUNNER_{name}" if name.upper().startswith(_RESERVED[self.forge]) else name
            for name in self.variables
            if name not in supplied
        }

    @property
    def providers(self) -> dict[str, Provider]:
        in_use = {agent.provider for agent in self.catalog.agents.values()}
        return {name: provider for name, provider in self.catalog.providers.items() if name in in_use}

    @property
    def package(self) -> str:
        is_bedrock = any(provider.cloud == "bedrock" for provider in self.providers.values())
        return f"{DISTRIBUTION}[bedrock]" if is_bedrock else DISTRIBUTION

    @property
    def timeout_minutes(self) -> int:
        """With room for a tool that starts at the last moment: cut off, its outcome would be unknown."""
        longest = max((tool.timeout for tool in self.catalog.tools.values()), default=0)
        return min(PASS_MINUTES + math.ceil(longest / 60) + SPARE_MINUTES, LONGEST_JOB_MINUTES)


def state_url(settings: Settings) -> str | None:
    """A job has a token and no SSH key, so it takes the web address that forges give the same repository."""
    if not (remote := settings.state_remote):
        return None
    if not (address := Address.of(remote)):
        raise UsageError(f"A CI job cannot reach the stateRemote {remote}.", "Use a repository on a server.")
    return remote if address.is_web else f"{address.web}/{address.path}.git"


def _named(value: object) -> Iterator[str]:
    """Each `{env: NAME}`, wherever it is written."""
    match value:
        case Secret():
            yield value.env
        case BaseModel():
            yield from _named(dict(value))
        case Mapping():
            yield from _named(list(value.values()))
        case list():
            for item in value:
                yield from _named(item)
