"""Hosts, and the addresses of services, as specs name them."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from runner.spec.problems import quoted

_HOST = re.compile(r"(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*(:(?P<port>[1-9][0-9]{0,4}))?")
_URL = re.compile(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:(?P<port>[0-9]{1,5}))?(/[!$-~]*)?", re.ASCII)
_LAST_PORT = 65535


def host(text: str) -> str:
    if not (found := _HOST.fullmatch(text.lower())) or int(found["port"] or 0) > _LAST_PORT:
        advice = "write only its name, as in pypi.org, *.example.com or mirror.example.com:8443"
        raise ValueError(f"{quoted(text)} is not a host; {advice}")
    return text.lower()


def _service_url(text: str) -> str:
    """It is not quoted, since it may hold a password."""
    if not (found := _URL.fullmatch(text)) or int(found["port"] or 0) > _LAST_PORT or "?" in text:
        advice = "write one such as https://example.com/path, with no login, query or #"
        raise ValueError(f"it is not a plain web address; {advice}")
    return text.rstrip("/")


def is_loopback(hostname: str) -> bool:
    return bool(re.fullmatch(r"localhost|127(\.[0-9]{1,3}){3}|::1", hostname))


def is_private_enough(url: str) -> bool:
    """Whether nobody on the way can read what is sent there."""
    parts = urlsplit(url)
    return parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname or ""))


def _endpoint(text: str) -> str:
    """A final slash stays, since no redirect is followed."""
    if "?" in text or "@" in text.partition("//")[2].partition("/")[0]:
        raise ValueError("a login or a query may be a secret; give the address as one, as in {env: HOOK_URL}")
    if not is_private_enough(_service_url(text)):
        raise ValueError("http is only for this machine; use https")
    return text


Endpoint = Annotated[str, AfterValidator(_endpoint)]
Host = Annotated[str, AfterValidator(host)]
ServiceUrl = Annotated[str, AfterValidator(_service_url)]
