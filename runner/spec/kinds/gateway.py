import re
from typing import Annotated

from pydantic import AfterValidator, Field

from runner.spec.kinds.base import Fields, Name, PublicKey, Seconds
from runner.spec.kinds.hosts import Host
from runner.spec.kinds.mail import MailAddress
from runner.spec.kinds.secret import Secret

USUAL_KEY_VARIABLE = "RUNNER_GATEWAY_KEY"


def _origin(url: str) -> str:
    """As a browser writes it."""
    found = re.fullmatch(r"(https?)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?/?", url.lower())
    if not found:
        raise ValueError(
            "it is not a web address without a path; write one such as https://runner.example.com"
        )
    return found[0].removesuffix("/").removesuffix(":443" if found[1] == "https" else ":80")


class Limits(Fields):
    """For each caller, at each server."""

    json_bytes: int = Field(default=5 * 10**6, ge=1000, description="The largest JSON body or form.")
    upload_bytes: int = Field(default=100 * 10**6, ge=1000, description="The largest upload.")
    mail_bytes: int = Field(default=40 * 2**20, ge=1000, description="The largest mail in a callback.")
    requests: int = Field(default=600, ge=1, description="Requests a minute.")
    writes: int = Field(default=120, ge=1, description="Writes a minute.")
    streams: int = Field(default=500, ge=1, description="Streams that are open at once.")
    unfinished_runs: int = Field(default=1000, ge=1, description="Runs that it submitted, on any server.")
    failed_sign_ins: int = Field(default=10, ge=1, description="A minute, from one network address.")


class Gateway(Fields):
    """What `runner serve` may do. Without `key`, callers only read."""

    key: Secret | None = Field(
        default=None, description="An Ed25519 private key in OpenSSH's format, which signs what callers do."
    )
    public_keys: list[PublicKey] = Field(default=[], description="The keys whose signatures count.")
    urls: list[Annotated[str, AfterValidator(_origin)]] = Field(
        default=[], description="Where it is reached beyond loopback, such as https://runner.example.com."
    )
    session: Seconds = Field(default=12 * 3600, description="How long a browser stays signed in.")
    addresses: dict[MailAddress, Name] = Field(
        default={}, description="Who may sign in by a mailed code, each with the Token that it then acts as."
    )
    forge_secret: Secret | None = Field(
        default=None, description="The secret of the forge's webhook at /hooks/forge."
    )
    push_every: Seconds | None = Field(
        default=None,
        description="How soon `--reconcile` pushes new events: by default 10s, or 1s to a local remote.",
    )
    push_hosts: list[Host] = Field(
        default=[], description="Where callers over A2A may have push notifications sent."
    )
    limits: Limits = Field(default=Limits.unset(), description="On sizes and rates.")
