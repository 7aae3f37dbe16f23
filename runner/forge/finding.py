"""Finds the forge behind a remote, and a token for it."""

from runner.core.secrets import Redactor
from runner.forge.address import Address, host_of, web_of
from runner.forge.base import Forge, ForgeError, NoToken
from runner.forge.client import Client
from runner.forge.gitea import Gitea
from runner.forge.github import GitHub
from runner.forge.gitlab import GitLab
from runner.forge.locating import locate
from runner.forge.tokens import token_for
from runner.forge.transport import Transport
from runner.git.link import Link
from runner.spec.kinds.settings import ForgeSettings, Settings

__all__ = ["NoToken", "find", "is_public"]

_FORGES: dict[str, type[GitHub | GitLab | Gitea]] = {"github": GitHub, "gitlab": GitLab, "gitea": Gitea}


def find(origin: Link, settings: Settings, redactor: Redactor) -> Forge | None:
    """None for plain git. The token is added to `redactor`."""
    if not (site := locate(origin, settings.forge)):
        return None
    return _FORGES[site.type](Client(site, token_for(site, origin, settings.forge.token), origin, redactor))


def is_public(link: Link, settings: Settings) -> bool | None:
    """Whether anyone may read the remote. It needs no token, and gives None where it cannot tell."""
    if not (address := Address.of(link.remote.url)):
        return None
    if link.remote.url.startswith("git://"):
        return True
    # The settings describe origin, and this may be the state's remote.
    api = settings.forge.url
    known = settings.forge if api and host_of(web_of(api)) == address.host else ForgeSettings()
    try:
        if address.is_web:
            url = link.remote.url.rstrip("/")
        elif site := locate(link, known):
            url = f"{site.web}/{site.repository}.git"
        else:
            return None
        answer = Transport(link, url, seconds=10).send("GET", f"{url}/info/refs?service=git-upload-pack")
    except ForgeError:
        return None
    if answer.is_success and "git-upload-pack" in answer.headers.get("content-type", ""):
        return True
    return False if answer.status_code in (401, 403, 404) else None
