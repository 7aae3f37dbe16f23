import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, field_validator

from runner.spec.kinds.base import Fields, PublicKey, Seconds, Text, Verbatim
from runner.spec.kinds.fleet import Fleet
from runner.spec.kinds.gateway import Gateway
from runner.spec.kinds.knowledge import Knowledge
from runner.spec.kinds.mail import Smtp
from runner.spec.kinds.research import WebSearch
from runner.spec.kinds.secret import Secret

MIN_LEASE_SECONDS = 2
# The most that it recommends. Also the least to choose, since an intent has only 30 s to land.
GITHUB_PUSHES_PER_MINUTE = 6

# Forges take a token in place of the user name too, so over HTTP a long one counts as a password.
_CREDENTIALS = re.compile(r"^[\w+.-]+://[^/@:]*:[^/]*@|^https?://[^/@]{32,}@", re.IGNORECASE)


def _address(remote: str) -> str:
    if remote.startswith("-"):
        raise ValueError("it starts with -, which git would take for an option; write a URL or a path")
    if _CREDENTIALS.search(remote):
        raise ValueError("it holds a password or token; remove that, and use a git credential helper or SSH")
    return remote


Address = Annotated[Verbatim, AfterValidator(_address)]
"""Of a git repository."""


def _fit_for_a_workflow(command: str) -> str:
    if "${{" in command:
        raise ValueError("the forge would take ${{ for an expression; write plain shell")
    if not re.sub(r"[\n\t]", "", command).isprintable():
        raise ValueError("it has an invisible character; type it again")
    return command.strip()


class Signing(Fields):
    """The SSH keys that sign the commits of the state branch."""

    key: Secret = Field(description="An Ed25519 private key in OpenSSH's format, with no passphrase.")
    public_keys: list[PublicKey] = Field(
        min_length=1, description="The keys whose commits count: that one's public half, and earlier ones."
    )


def host_and_port(address: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:([\w.-]+)|\[([0-9a-fA-F:]+)\]):(\d{1,5})", address, re.ASCII)
    if not found or not 0 < int(found[3]) < 2**16:
        raise ValueError("it is not a host and a port; write one such as relay.internal:8421")
    return found[1] or found[2], int(found[3])


class RelaySettings(Fields):
    """Where `runner relay` runs. Through it, runners share their pushes and the providers' limits."""

    address: str = Field(description="Its host and port, such as `relay.internal:8421`.")
    secret: Secret = Field(
        description="At least 32 random characters. Whoever has them can write the state, and have it signed."
    )

    @field_validator("address")
    @classmethod
    def _has_a_port(cls, address: str) -> str:
        host_and_port(address)
        return address


class ForgeSettings(Fields):
    """Where pull requests are opened. Each field is found from the remote unless it is given."""

    type: Literal["auto", "github", "gitlab", "gitea", "none"] = Field(
        default="auto", description="`gitea` covers Forgejo. `none`: plain git, with no pull requests."
    )
    url: Verbatim | None = Field(
        default=None, description="The address of its API, such as https://git.example.com/api/v4."
    )
    token: Secret | None = Field(default=None, description="The token to sign in with.")

    @field_validator("url")
    @classmethod
    def _is_an_api(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[^\s?#@]*)?", url):
            raise ValueError(
                "it is not a plain web address; write one such as https://git.example.com/api/v4"
            )
        return url and url.rstrip("/")


class Settings(Fields):
    """Limits and choices for the whole repository. There is at most one, and every field has a default."""

    lease: Seconds = Field(
        default=300,
        description="How long a silent runner keeps a run before another takes over; at least 2s.",
    )
    max_runs: int = Field(default=8, ge=1, description="The most runs that one process advances at once.")
    state_remote: Address | None = Field(
        default=None, description="The git URL or path of another repository to hold the state branch."
    )
    pushes_per_minute: int | None = Field(
        default=None,
        ge=GITHUB_PUSHES_PER_MINUTE,
        description="The rate of the state's pushes. Default: 6 on github.com, else any.",
    )
    relay: RelaySettings | None = Field(
        default=None, description="Lets many runners share pushes. One that lacks its secret does without."
    )
    signing: Signing | None = Field(
        default=None, description="Signs each state commit, and believes no state that is not signed."
    )
    forge: ForgeSettings = Field(
        default_factory=ForgeSettings,
        description="The forge behind the remote, if it is not found by itself.",
    )
    sandbox: Literal["auto", "bubblewrap", "landlock", "seatbelt", "ask", "unconfined"] = Field(
        default="auto",
        description="What confines commands. `ask`: nothing, but each needs approval. `unconfined`: nothing.",
    )
    toolchains: list[Verbatim] = Field(default=[], description="Extra folders that commands may read.")
    extensions: list[Verbatim] = Field(
        default=[], description="The installed Python packages that may add tools, by their entry points."
    )
    ci_setup: list[Annotated[Text, AfterValidator(_fit_for_a_workflow)]] = Field(
        default=[], description="Shell commands that `init` puts in the CI job, to install what it lacks."
    )
    forecasts: bool = Field(
        default=True, description="Whether `runner plan` reads the history, to forecast and to backtest."
    )
    web_search: WebSearch | None = Field(default=None, description="The service behind `web_search`.")
    knowledge: Knowledge | None = Field(default=None, description="How lessons are written and found.")
    smtp: Smtp | None = Field(default=None, description="The server that sends mail.")
    gateway: Gateway = Field(default=Gateway.unset(), description="For `runner serve`.")
    fleet: Fleet = Field(default=Fleet.unset(), description="For workers on Temporal.")

    @field_validator("lease")
    @classmethod
    def _can_be_renewed_in_time(cls, lease: float) -> float:
        if lease < MIN_LEASE_SECONDS:
            raise ValueError(f"it is too short to renew; write at least {MIN_LEASE_SECONDS}s")
        return lease
