"""Keeps other sites out. A page elsewhere can make a browser call us, even under a name of its own."""

import re
from collections.abc import Sequence
from functools import lru_cache

from runner.api.service.refusals import Refusal

_LOOPBACK = re.compile(r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]{1,5})?")


@lru_cache(maxsize=100)
def is_loopback(host: str) -> bool:
    return bool(_LOOPBACK.fullmatch(host))


def is_ours(host: str, urls: Sequence[str]) -> bool:
    """A name that somebody has pointed at this machine is not."""
    return (
        is_loopback(host)
        or f"https://{host.removesuffix(':443')}" in urls
        or f"http://{host.removesuffix(':80')}" in urls
    )


def check(host: str, origin: str | None, urls: Sequence[str]) -> None:
    if not is_ours(host, urls):
        raise Refusal(
            "bad_host", "This server does not go by that name.", "Add it to `gateway.urls` in Settings."
        )
    # Another port of this machine is another site, and yet the browser gives it our cookie.
    if origin is not None and origin not in urls and not (is_loopback(host) and origin == f"http://{host}"):
        advice = "If that site is this server behind a proxy, add it to `gateway.urls` in Settings."
        raise Refusal("forbidden", "A page of another site may not call this server.", advice)
