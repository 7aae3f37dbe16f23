from pydantic import Field

from runner.spec.kinds.base import Fields, PublicKey, Verbatim
from runner.spec.kinds.secret import Secret


class Limits(Fields):
    """For each caller, at each server."""

    json_bytes: int = Field(default=5 * 10**6, ge=1000, description="The largest JSON body.")
    upload_bytes: int = Field(default=100 * 10**6, ge=1000, description="The largest upload.")
    requests: int = Field(default=600, ge=1, description="Requests a minute.")
    writes: int = Field(default=120, ge=1, description="Writes a minute.")


class Gateway(Fields):
    """What `runner serve` may do. Without `key`, it only reads."""

    key: Secret | None = Field(
        default=None, description="An Ed25519 private key in OpenSSH's format, which signs what callers do."
    )
    public_keys: list[PublicKey] = Field(default=[], description="The keys whose signatures count.")
    urls: list[Verbatim] = Field(
        default=[], description="Where it is reached beyond loopback, such as https://runner.example.com."
    )
    limits: Limits = Field(default=Limits.unset(), description="On sizes and rates.")
