"""Takes a remote's address apart, and names the forge behind it."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from runner.forge.base import ForgeType

API_PATHS: dict[ForgeType, str] = {"gitea": "/api/v1", "gitlab": "/api/v4", "github": "/api/v3"}

_SCP = re.compile(r"(?:[^@/]+@)?(\[[^\]/]+\]|[^:/]+):(?!//|:)/?(.*)")
_SSH_ON_443 = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}


@dataclass(frozen=True)
class Address:
    host: str
    web: str  # the scheme, host and port where its pages should be
    path: str  # without .git
    is_web: bool

    @classmethod
    def of(cls, url: str) -> Self | None:
        """None for a folder, and for what only a remote helper understands."""
        if scp := _SCP.fullmatch(url):
            url = f"ssh://{scp[1]}/{scp[2]}"
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port
        except ValueError:
            return None
        is_web = parts.scheme in ("http", "https")
        if not host or not (is_web or parts.scheme in ("ssh", "git+ssh", "ssh+git", "git")):
            return None
        host = _SSH_ON_443.get(host, re.sub(r"^www\.(?=git(hub|lab)\.com$)", "", host))
        scheme = parts.scheme if is_web else "https"
        web = f"{scheme}://[{host}]" if ":" in host else f"{scheme}://{host}"
        if is_web and port and port != {"http": 80, "https": 443}[scheme]:
            web += f":{port}"
        return cls(host, web, parts.path.strip("/").removesuffix(".git"), is_web)


@dataclass(frozen=True)
class Site:
    """A repository on a forge."""

    type: ForgeType
    api: str
    repository: str  # owner/name, with any subgroups between

    @property
    def web(self) -> str:
        return web_of(self.api)

    @property
    def host(self) -> str | None:
        return host_of(self.web)


def web_of(api: str) -> str:
    without_path = re.sub(r"/api/v\d$", "", api)
    return without_path if without_path != api else api.replace("://api.", "://", 1)


def host_of(url_or_host: str) -> str | None:
    address = Address.of(url_or_host if "://" in url_or_host else f"https://{url_or_host}")
    return address.host if address else None
