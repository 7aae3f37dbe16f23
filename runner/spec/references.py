"""Which specs a document names.

They are read from the YAML, so that a document with other errors has its references checked too.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from runner.spec.documents import Ref
from runner.spec.kinds.git import GIT
from runner.spec.missions import STARTERS
from runner.spec.nodes import Node, Path
from runner.spec.problems import Problem, did_you_mean, quoted

_NAMED_BY = {"team": "Team", "agent": "Agent", "dependsOn": "Mission", "workspace": "Workspace"}
# The built-in tools, with what gives each to an agent.
_GIVEN_BY = {
    **dict.fromkeys(("read", "search"), "`read` in `toolGroups`"),
    **dict.fromkeys(("write", "edit", "run", "request_file"), "`mode: build`, and `edit` in `toolGroups`"),
    **dict.fromkeys(("memory_get", "memory_put", "memory_search", "memory_list"), "`memory` in `toolGroups`"),
    "web_search": "`webSearch` in Settings, and `research` in `toolGroups`",
    "web_fetch": "`web` in a Policy, and `research` in `toolGroups`",
    "task": "`task` in `toolGroups`",
    "skill": "`skills`",
}


class Reference(NamedTuple):
    target: Ref
    line: int
    path: Path


def references(kind: str, root: Node) -> Iterator[Reference]:
    for target_kind, path in _places(kind, root):
        name = root.text_at("spec", *path)
        if kind == "TeamTemplate" and "{{" in name:
            continue
        if target_kind == "Provider":
            name = name.partition("/")[0] if "/" in name else ""
        if name and name not in ("null", "~") and (target_kind, name) != ("Tool", GIT):
            yield Reference(Ref(target_kind, name), root.line_of("spec", *path), ("spec", *path))


def dangling(file: str, reference: Reference, defined: Collection[Ref]) -> Problem:
    kind, name = reference.target
    if kind == "Tool" and name in _GIVEN_BY:
        cause = f"{name} is built in, and `tools` lists only Tool specs and git"
        return Problem(file, reference.line, cause, f"Remove it here. It comes with {_GIVEN_BY[name]}.")
    names = [ref.name for ref in defined if ref.kind == kind]
    advice = f"Define it in a document with `kind: {kind}`"
    if namesake := min((ref for ref in defined if ref.name == name), default=None):
        advice += f"; the spec of that name is of kind {namesake.kind}"
    elif 0 < len(names) <= 8:
        advice += f", or use one of: {', '.join(sorted(names))}"
    cause = f"there is no {kind} named {quoted(name)}"
    return Problem(file, reference.line, cause, did_you_mean(name, names, f"{advice}."))


def _places(kind: str, root: Node) -> Iterator[tuple[str, Path]]:
    if kind in ("Agent", "Team"):
        # An Agent has it if a template made it.
        yield "TeamTemplate", ("template",)
    if kind == "Agent":
        yield from _of_agent(root)
    elif kind == "Mission":
        yield from _of_mission(root, ())
    elif kind == "Test":
        yield from _of_mission(root, ("mission",))
    elif kind == "Policy":
        for purpose in keys(root, "gates"):
            yield from (("Query", ("gates", purpose, at, "query")) for at in _indexes(root, "gates", purpose))
    elif kind in STARTERS:
        yield "Mission", ("mission",)
        yield "Channel", ("channel",)
        yield from _of_mission(root, ("mission",))
    elif kind in ("Team", "TeamTemplate"):
        yield "Agent", ("lead",)
        yield from _each("Channel", root, "channels")
        for index in _indexes(root, "members"):
            yield "Agent", ("members", index, "agent")
            yield "Provider", ("members", index, "model")
            yield from _each("McpServer", root, "members", index, "mcpServers")
        for role in keys(root, "roles"):
            yield from _of_agent(root, "roles", role)
        models = ("models",) if kind == "Team" else ("team", "models")
        for role in keys(root, *models):
            yield from _each("Provider", root, *models, role)


def _of_agent(root: Node, *at: str) -> Iterator[tuple[str, Path]]:
    yield "Provider", (*at, "model")
    yield "Agent", (*at, "extend")
    yield from _each("Provider", root, *at, "fallback")
    yield from _each("Tool", root, *at, "tools")
    yield from _each("McpServer", root, *at, "mcpServers")


def _each(kind: str, root: Node, *path: str | int) -> Iterator[tuple[str, Path]]:
    """Of one name, or a list of them."""
    yield kind, path
    yield from ((kind, (*path, index)) for index in _indexes(root, *path))


def _of_mission(root: Node, at: Path) -> Iterator[tuple[str, Path]]:
    """Also of an item of `forEach`."""
    for key in keys(root, *at):
        if key in _NAMED_BY:
            yield _NAMED_BY[key], (*at, key)
        if key == "workspace":
            yield "Workspace", (*at, key, "extend")
        for index in _indexes(root, *at, key) if key in ("dependsOn", "forEach") else ():
            yield from (
                [("Mission", (*at, key, index))]
                if key == "dependsOn"
                else _of_mission(root, (*at, key, index))
            )


def _indexes(root: Node, *path: str | int) -> range:
    items = root.find("spec", *path)
    return range(len(items.value) if items and isinstance(items.value, list) else 0)


def keys(root: Node, *path: str | int) -> list[str]:
    node = root.find("spec", *path)
    return list(node.value) if node and isinstance(node.value, dict) else []
