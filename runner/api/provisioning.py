"""What the specs need of a CI job: its secrets, rights and time, and the way to other repositories."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from runner.api.installing import Installs
from runner.api.pinning import DISTRIBUTION
from runner.channels.services import adapter_of
from runner.core.errors import UsageError
from runner.core.sops import IDENTITY
from runner.forge.address import Address
from runner.forge.base import ForgeType
from runner.forge.tokens import OWN_VARIABLE
from runner.spec.catalog import Catalog
from runner.spec.kinds import Mission, Provider, Secret, Settings, Trigger, Workspace
from runner.spec.kinds.secret import secrets_in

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
    origin: str = ""  # the address of the repository with the specs

    @property
    def token(self) -> str:
        """The variable that signs in to the forge. Git needs it before any encrypted secret can be read."""
        named = self.catalog.settings.forge.token
        return (named and named.env) or OWN_VARIABLE

    @property
    def secrets(self) -> list[Secret]:
        catalog = self.catalog
        # Which key a vendor takes must not depend on what is set on the machine that writes the workflow.
        keys = [provider.secrets({}) for provider in self.providers.values()]
        # Whoever has the gateway's key can decide in any name, so no job gets it.
        settings = [value for name, value in catalog.settings if name not in ("gateway", "relay", "smtp")]
        specs = [catalog.tools, catalog.servers, catalog.agents, catalog.missions, settings]
        return list(dict.fromkeys(secrets_in([keys, specs, list(self._of_channels())])))

    def _of_channels(self) -> Iterator[Secret]:
        """To send and to poll. With what only proves a hook, a job could forge messages."""
        for name, channel in self.catalog.channels.items():
            adapter = adapter_of(name, channel)
            yield from adapter.secrets_to_send if channel.announces or channel.type != "webhook" else ()
            yield from adapter.secrets_to_receive if channel.mail and channel.mail.imap else ()

    @property
    def decrypts(self) -> bool:
        return any(secret.sops for secret in self.secrets)

    @property
    def files(self) -> list[str]:
        """The secrets that a throwaway machine does not have."""
        return sorted(secret.file for secret in self.secrets if secret.file)

    @property
    def variables(self) -> list[str]:
        state, identity = [STATE_TOKEN] * bool(self.catalog.settings.state_remote), [IDENTITY] * self.decrypts
        return sorted({*(secret.env for secret in self.secrets if secret.env), *state, *identity, self.token})

    @property
    def stored(self) -> dict[str, str]:
        """The name under which a person stores each variable. GitHub supplies its own token."""
        needs_bot = self.catalog.settings.forge.token or self.neighbours
        supplied = ("GITHUB_TOKEN", None if needs_bot else self.token) if self.forge == "github" else ()
        return {
            name: f"RUNNER_{name}" if name.upper().startswith(_RESERVED[self.forge]) else name
            for name in self.variables
            if name not in supplied
        }

    @property
    def rights(self) -> dict[str, tuple[str, str]]:
        """Of GitHub's own token, where that is used: the level of each, and what it is for."""
        if self.token in self.stored:
            return {}
        events = {event for trigger in self.triggers for event in trigger.events}
        access = [mission.forge for mission in self.missions if mission.forge]
        rights = {
            "contents": ("write", "the state, results and requests"),
            "pull-requests": ("write", "for requests and results"),
        }
        if any(each.comments or each.labels or each.issues for each in access):
            rights["issues"] = "write", "for the agents' comments, labels and issues"
        elif access or events & {"issue.opened", "issue.labeled", "comment"}:
            rights["issues"] = "read", "for events, and for the agents to read"
        may_be_on_pull = events - {"issue.opened", "issue.labeled"}
        if (
            "ci.failed" in events
            or self.follows("ci")
            or any(each.read == "repository" or each.subject or may_be_on_pull for each in access)
        ):
            rights |= dict.fromkeys(("actions", "checks", "statuses"), ("read", "to see why CI failed"))
        return rights

    def follows(self, cause: str) -> bool:
        return any(mission.follow_up and cause in mission.follow_up.on for mission in self.missions)

    @property
    def missions(self) -> list[Mission]:
        """Those that work in this repository."""
        return [each for each in self.catalog.missions.values() if self._is_here(each.workspace)]

    @property
    def triggers(self) -> list[Trigger]:
        """Those that watch this repository. A suspended one counts, so that ending that needs no refresh."""
        catalog = self.catalog
        return [
            trigger
            for name, trigger in catalog.triggers.items()
            if not trigger.channel
            if any(
                self._is_here(catalog.missions[each].workspace) for each in catalog.started_by(name, trigger)
            )
        ]

    @property
    def others(self) -> dict[str, Workspace]:
        """The other repositories, by their addresses."""
        workspaces = (mission.workspace for mission in self.catalog.missions.values())
        return {each.repository: each for each in workspaces if each.repository and not self._is_here(each)}

    @property
    def neighbours(self) -> list[str]:
        """The others that the forge's token must reach."""
        return [url for url, each in self.others.items() if self._is_beside(url) and not each.token]

    @property
    def detours(self) -> dict[str, tuple[str | None, str, Secret | None]]:
        """A job has no SSH key. By SSH address: the server unless it is ours, the path and the token."""
        return {
            url: (None if self._is_beside(url) else address.web, address.path, workspace.token)
            for workspace in (mission.workspace for mission in self.catalog.missions.values())
            if (url := workspace.repository) and (address := Address.of(url)) and not address.is_web
        }

    def _is_beside(self, url: str) -> bool:
        here, there = Address.of(self.origin), Address.of(url)
        return bool(here and there and here.host == there.host)

    def _is_here(self, workspace: Workspace) -> bool:
        here, there = Address.of(self.origin), Address.of(workspace.repository or "")
        is_same = here and there and (here.host, here.path) == (there.host, there.path)
        return bool(is_same or not workspace.repository)

    @property
    def providers(self) -> dict[str, Provider]:
        in_use = {model.partition("/")[0] for model in self.catalog.models}
        return {name: provider for name, provider in self.catalog.providers.items() if name in in_use}

    @property
    def extras(self) -> list[str]:
        knowledge = self.catalog.settings.knowledge
        wanted = {
            "bedrock": any(provider.cloud == "bedrock" for provider in self.providers.values()),
            "embeddings": knowledge and knowledge.search == "semantic",
        }
        return list(filter(wanted.get, wanted))

    @property
    def package(self) -> str:
        return f"{DISTRIBUTION}[{','.join(self.extras)}]" if self.extras else DISTRIBUTION

    @property
    def installs(self) -> Installs:
        return Installs(self.catalog)

    @property
    def timeout_minutes(self) -> int:
        """With room for a tool that starts at the last moment: cut off, its outcome would be unknown."""
        kinds = self.catalog.tools, self.catalog.servers
        longest = max((each.timeout for specs in kinds for each in specs.values()), default=0)
        return min(PASS_MINUTES + math.ceil(longest / 60) + SPARE_MINUTES, LONGEST_JOB_MINUTES)


def state_url(settings: Settings) -> str | None:
    """A job has a token and no SSH key, so it takes the web address that forges give the same repository."""
    if not (remote := settings.state_remote):
        return None
    if not (address := Address.of(remote)):
        raise UsageError(f"A CI job cannot reach the stateRemote {remote}.", "Use a repository on a server.")
    return remote if address.is_web else f"{address.web}/{address.path}.git"
