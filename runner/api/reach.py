"""What specs would do with this machine: run a command outside the sandbox, or send something away."""

import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

from runner.core.ids import digest
from runner.mission.blueprint import Blueprint
from runner.mission.brief import Brief
from runner.models.messages import Json
from runner.spec import layout
from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds import Fields, McpServer, Provider, Tool, Workspace
from runner.spec.kinds.secret import FOLDER, secrets_in

SETTINGS = Ref("Settings", "")
IMAGE = "Image"  # no kind of spec. Like a toolchain, one on this machine may hold what is private.
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_WORDING = {"description", "parameters", "output", "prices", "timeout", "start_timeout", "tool_prefix"}
_OF_SETTINGS = {"state_remote", "relay", "forge", "toolchains", "extensions", "web_search"}


@dataclass(frozen=True)
class Reach:
    ref: Ref
    fields: Json
    scripts: dict[str, str]  # the digests of the files that a command is likely to load
    branch: str | None  # that nobody has merged, and among whose files a command would run

    @property
    def seal(self) -> str:
        return digest([str(self.ref), self.fields, self.scripts, self.branch])


def reaches(
    blueprint: Blueprint, branch: str | None = None, is_wanted: Callable[[Ref], bool] = bool
) -> Iterator[Reach]:
    catalog, beside = blueprint.catalog, None
    for ref, spec in _outward(catalog):
        if not is_wanted(ref):
            continue
        if words := _words(spec):
            beside = _digests(blueprint, _helpers(blueprint)) if beside is None else beside
            named = _digests(blueprint, [word for word in words if _is_file(blueprint, word)])
            yield Reach(ref, _written(spec), beside | named, branch)
        else:
            yield Reach(ref, _written(spec), {}, None)
    for image in dict.fromkeys(each.image for _, each in _workspaces(catalog) if each.image):
        if is_wanted(ref := Ref(IMAGE, image)):
            yield Reach(ref, {"image": image}, {}, None)
    unconfined = {"sandbox"} if catalog.settings.sandbox == "unconfined" else set()
    if is_wanted(SETTINGS) and (fields := _written(catalog.settings, _OF_SETTINGS | unconfined)):
        yield Reach(SETTINGS, fields, {}, None)


def reached_by(brief: Brief, branch: str | None, *, only_servers: bool) -> Iterator[Reach]:
    """By its first agent."""
    agent = brief.seats[0].agent
    pinned, live = {Ref("McpServer", name) for name in agent.mcp_servers}, {SETTINGS}
    if not only_servers:
        pinned |= {
            Ref("Workspace", brief.mission.workspace.extend or ""),
            Ref(IMAGE, brief.mission.workspace.image or ""),
            *(Ref("Tool", name) for name in agent.tools),
        }
        for each in brief.variants:
            is_live = brief.target(each).provider is brief.live.catalog.providers.get(each.provider)
            (live if is_live else pinned).add(Ref("Provider", each.provider))
    yield from reaches(brief.pinned, branch, pinned.__contains__)
    yield from reaches(brief.live, branch, live.__contains__)


def _outward(catalog: Catalog) -> Iterator[tuple[Ref, Fields]]:
    yield from ((Ref("Tool", name), tool) for name, tool in catalog.tools.items())
    for name, server in catalog.servers.items():
        if server.enabled and (not server.sandbox or server.network or _has_secret(server)):
            yield Ref("McpServer", name), server
    for name, provider in catalog.providers.items():
        if _has_secret(provider) or _is_elsewhere(provider):
            yield Ref("Provider", name), provider
    for name, agent in catalog.agents.items():
        if agent.a2a and _has_secret(agent.a2a):
            yield Ref("Agent", name), agent.a2a
    yield from ((ref, each) for ref, each in _workspaces(catalog) if each.repository or _has_secret(each))


def _workspaces(catalog: Catalog) -> list[tuple[Ref, Workspace]]:
    named = [(ref, each.spec) for ref, each in catalog.documents.items() if isinstance(each.spec, Workspace)]
    inline = [(Ref("Mission", name), each.workspace) for name, each in catalog.missions.items()]
    return [*named, *inline]


def _has_secret(spec: Fields) -> bool:
    return any(secrets_in(spec))


def _is_elsewhere(provider: Provider) -> bool:
    """Than at its vendor, or on this machine."""
    url = provider.base_url
    return bool(provider.cloud or (url and urlsplit(url).hostname not in _THIS_MACHINE))


def _written(spec: Fields, only: set[str] | None = None) -> Json:
    return spec.model_dump(mode="json", by_alias=True, exclude_defaults=True, include=only, exclude=_WORDING)


def _words(spec: Fields) -> list[str]:
    """Of its command, each as a path from the root."""
    if isinstance(spec, McpServer) and spec.command:
        folder, words = spec.cwd, [spec.command, *spec.args]
    elif isinstance(spec, Workspace) and _has_secret(spec):
        folder, words = ".", spec.setup
    else:
        folder, words = ".", spec.command if isinstance(spec, Tool) else []
    parts = (part for word in words for part in (word, *word.split()))
    return [posixpath.normpath(posixpath.join(folder, part)) for part in dict.fromkeys(parts)]


def _is_file(blueprint: Blueprint, word: str) -> bool:
    try:
        return blueprint.files.has(word)
    except OSError:  # too long for a name
        return False


def _helpers(blueprint: Blueprint) -> list[str]:
    """All in the spec folders but specs, prose and secrets."""
    root = blueprint.root
    return [
        path
        for path in blueprint.files.below(root + folder for folder in layout.FOLDERS)
        if not (
            layout.is_spec_file(path) or path.endswith((".md", ".j2")) or path.startswith(f"{root}{FOLDER}/")
        )
    ]


def _digests(blueprint: Blueprint, paths: list[str]) -> dict[str, str]:
    """The same for a commit and for its checkout, whatever the line endings."""
    return {
        path: digest(content[: layout.MAX_FILE_BYTES].replace(b"\r\n", b"\n").hex())
        for path, content in sorted(blueprint.files.read(paths).items())
    }
