"""What every SDK is told: the key, the headers and how to connect."""

import os
from typing import Any

import httpx2

from runner.spec.kinds import Provider, Secret

NO_KEY = "none"  # given no key at all, an SDK would look for the vendor's in the environment


def api_key(provider: Provider) -> str | None:
    secret = provider.key()
    return _reveal(secret) if secret else None


def headers(provider: Provider) -> dict[str, str]:
    return {
        name: _reveal(value) if isinstance(value, Secret) else value
        for name, value in provider.headers.items()
    }


def headers_over(provider: Provider, omit: Any, variable: str, *ambient: str) -> dict[str, Any]:
    """The provider's headers, and `omit` for those that the SDK would add and this server must not get.

    `variable` holds the SDK's extra headers, and `ambient` names those that it fills from other variables.
    """
    unwanted = []
    if provider.base_url or provider.cloud:
        unwanted += [line.partition(":")[0].strip() for line in os.environ.get(variable, "").splitlines()]
        unwanted += ambient
    chosen: dict[str, Any] = {name.lower(): omit for name in unwanted}
    if key := api_key(provider):
        if "authorization" in chosen:
            chosen["authorization"] = f"Bearer {key}"
    elif not provider.cloud:
        chosen["authorization"] = omit
    return chosen | {name.lower(): value for name, value in headers(provider).items()}


def http_settings(provider: Provider) -> dict[str, Any]:
    return {
        # The endpoint limits the whole call.
        "timeout": httpx2.Timeout(None, connect=min(15, provider.timeout / 2)),
        "limits": httpx2.Limits(max_connections=1000, max_keepalive_connections=1000),
        "follow_redirects": False,  # a redirect would carry secret headers to another host
    }


def _reveal(secret: Secret) -> str:
    value = secret.value.strip()
    if not value:
        raise ValueError(f"{secret} is not set")
    if not (value.isascii() and value.isprintable()):
        raise ValueError(f"{secret} is not one line of ASCII")
    return value
