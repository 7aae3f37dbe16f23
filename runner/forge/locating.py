"""Which forge a remote is on: by the settings, by its name, by what CI says, or else by asking it."""

import os
import re
from collections.abc import Iterator

from runner.forge.address import API_PATHS, Address, Site, host_of, web_of
from runner.forge.base import ForgeError, ForgeType
from runner.forge.transport import Transport, Unreachable, message_of
from runner.git.link import Link
from runner.spec.kinds.settings import ForgeSettings

_PUBLIC: dict[str, ForgeType] = {"gitlab.com": "gitlab", "codeberg.org": "gitea", "gitea.com": "gitea"}
_NAME_IT = "Try again, or set `forge.type` in Settings to github, gitlab, gitea or none."


def locate(link: Link, settings: ForgeSettings) -> Site | None:
    address = Address.of(link.remote.url)
    if settings.type == "none" or (settings.type == "auto" and not settings.url and not _fits(address)):
        return None
    if not address or not _fits(address):
        raise ForgeError(
            f"Settings name a forge, but {link.remote.url} is not the address of a repository on one.",
            "Set `forge.type` to none, or change the remote.",
        )
    if settings.url:
        return _site(
            _type_at(settings.url) if settings.type == "auto" else settings.type, settings.url, address
        )
    for site in _named(address):
        if settings.type in ("auto", site.type):
            return site
    if settings.type != "auto":
        return next(site for site in _possible(address) if site.type == settings.type)
    return _probe(link, address)


def _fits(address: Address | None) -> bool:
    return address is not None and "/" in address.path


def _site(type: ForgeType, api: str, address: Address) -> Site:
    """A forge under a sub-path has that in its web addresses, and not in its SSH ones."""
    if type != "gitlab":
        return Site(type, api, "/".join(address.path.split("/")[-2:]))
    root = Address.of(web_of(api))
    prefix = f"{root.path}/" if root and address.is_web else ""
    return Site(type, api, address.path.removeprefix(prefix))


def _type_at(api: str) -> ForgeType:
    for type, path in API_PATHS.items():
        if api.endswith(path):
            return type
    if "://api." in api:
        return "github"
    raise ForgeError(f"{api} does not show which forge it is.", "Set `forge.type` in Settings too.")


def _named(address: Address) -> Iterator[Site]:
    if address.host == "github.com" or address.host.endswith(".ghe.com"):
        yield _site("github", f"https://api.{address.host}", address)
    if type := _PUBLIC.get(address.host):
        yield _site(type, f"https://{address.host}{API_PATHS[type]}", address)
    # The Actions of Gitea and Forgejo use GitHub's names.
    for variable in ("CI_API_V4_URL", "FORGEJO_API_URL", "GITHUB_API_URL"):
        api = os.environ.get(variable, "").rstrip("/")
        if api.endswith(tuple(API_PATHS.values())) and host_of(api) == address.host:
            yield _site(_type_at(api), api, address)


def _possible(address: Address) -> Iterator[Site]:
    folders = address.path.split("/")[:-2] if address.is_web else []
    roots = ["/".join([address.web, *folders[:depth]]) for depth in range(len(folders) + 1)]
    places: dict[ForgeType, list[str]] = {"gitea": roots[-1:], "gitlab": roots, "github": roots[:1]}
    for type, path in API_PATHS.items():
        yield from (_site(type, root + path, address) for root in places[type])


def _probe(link: Link, address: Address) -> Site | None:
    # No certificate would name an SSH alias or a bare IP address.
    if not address.is_web and not re.search(r"\.[a-z][\w-]*$", address.host):
        return None
    transport, fault = Transport(link, address.web, seconds=15 if address.is_web else 3), None
    try:
        for site in _possible(address):
            answer = transport.send("GET", f"{site.api}/{'meta' if site.type == 'github' else 'version'}")
            said = message_of(answer)
            signs = {
                "gitea": re.match(r'\s*\{\s*"version"', answer.text)
                or said.startswith("Only signed in user"),
                "gitlab": answer.status_code == 401 and said == "401 Unauthorized",
                "github": "x-github-enterprise-version" in answer.headers,
            }
            if signs[site.type]:
                return site
            if answer.status_code in (408, 429, 500, 502, 503, 504):
                fault = f"{address.web} answered {answer.status_code}."
    except Unreachable as error:
        fault = error.cause
    # A host that is reached by SSH need have no web server at all.
    if fault and address.is_web:
        raise ForgeError(f"Could not tell whether the remote is on a forge. {fault}", _NAME_IT)
    return None
