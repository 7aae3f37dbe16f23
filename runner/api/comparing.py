"""What a change of specs does to the guards, which no run shows until it is too late."""

import os
from collections.abc import Iterator

from runner.agent import prompts
from runner.api.differences import differences, shown
from runner.git.checkout import Checkout
from runner.git.tree import Tree
from runner.history import gates
from runner.mission.blueprint import Blueprint
from runner.models.messages import Json
from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds.git import GIT

# By kind, the fields that bear on what agents may do and spend. None stands for all.
_GUARDS: dict[str, set[str] | None] = {
    "Policy": None,
    "Tool": None,
    "McpServer": None,
    "Settings": None,
    "Provider": None,
    "Agent": None,
    "Team": None,
    "Mission": {
        "budget",
        "protect",
        "checks",
        "requires",
        "workspace",
        "forge",
        "deliver",
        "follow_up",
        "for_each",
    },
    "Workspace": None,
    "Schedule": None,
    "Trigger": None,
    "Query": {"sql", "parameters", "timeout"},  # if it is a gate
}
# A new one does nothing until another spec names it, and that shows.
_PASSIVE = ("Provider", "Agent", "Team", "Mission", "Query")


def changed_guards(before: Catalog, after: Catalog) -> Iterator[str]:
    gated = {gate.query for purpose in gates.PURPOSES for gate in gates.declared(after, purpose)}
    for ref in sorted({*before.documents, *after.documents}):
        if ref.kind not in _GUARDS or ref in after.stalled or (ref.kind == "Query" and ref.name not in gated):
            continue
        old, new = _guards(before, ref), _guards(after, ref)
        if old is not None and new is not None:
            if ref.kind == "McpServer":
                _spell_out_terms(old, new)
            yield from (f"{ref}: {each}" for each in differences(old, new))
        elif ref.kind not in _PASSIVE:
            yield f"{ref} is {'new' if new is not None else 'removed'}"
            if ref.kind == "Policy":
                were, are = (
                    {key: listed for key, listed in each["gates"].items() if listed} if each else {}
                    for each in (old, new)
                )
                yield from (f"{ref}: {each}" for each in differences(were, are, "gates"))


def changed_texts(checkout: Checkout, specs: Tree, before: Blueprint, after: Blueprint) -> Iterator[str]:
    """Of skills, personas and prompts, by git's ids: no content is fetched, and line endings do not count."""
    owners = {path: owner for path, owner in (_texts(before) | _texts(after)).items() if path.isprintable()}
    files = [path for path in owners if (file := checkout.root / path).is_file() and not file.is_symlink()]
    listed = b"".join(os.fsencode(f"./{path}\n") for path in files)
    hashed = checkout.git.run("hash-object", "--stdin-paths", stdin=listed) if files else b""
    oids = dict(zip(files, hashed.decode().split(), strict=True))
    for path in sorted(owners):
        old, new = specs.oid(path) if before.files.has(path) else None, oids.get(path)
        if old != new:
            yield f"{owners[path]}: {path} is {'changed' if old and new else 'new' if new else 'removed'}"


def reach(catalog: Catalog, mission: str) -> str:
    """What a run of it may spend, and do outside."""
    spec = catalog.missions[mission]
    tools = [f"{name} (approval: {tool.approval})" for name, tool in catalog.tools_of(spec).items()]
    if any(GIT in seat.agent.tools for seat in catalog.seats_of(spec)):
        tools.append(f"{GIT} (approval: required for changes)")
    for name, server in catalog.servers_of(spec).items():
        approvals = dict.fromkeys([server.approval, *map(server.approval_of, server.tools)])
        tools.append(f"the MCP server {name} (approval: {' or '.join(approvals)})")
    budget = spec.budget.model_dump(exclude_defaults=True)
    return f"budget {shown(budget) if budget else 'by default'}; {', '.join(tools) or 'no Tool'}"


def _texts(blueprint: Blueprint) -> dict[str, str]:
    """What each file belongs to."""
    skills, personas, root = blueprint.skills, blueprint.personas, blueprint.root
    own_prompts = blueprint.files.below([root + prompts.FOLDER.rstrip("/")])
    return (
        {path: "Prompts" for path in own_prompts if prompts.is_prompt(root, path)}
        | dict.fromkeys(skills.paths_of(skills.names), "Skills")
        | {path: f"Agent {name}" for name in personas.folders for path in personas.own(name)}
    )


def _spell_out_terms(old: Json, new: Json) -> None:
    """Where a tool's entry changes, what it left or leaves to the server is compared too."""
    for name in old["tools"] | new["tools"]:
        if old["tools"].get(name) != new["tools"].get(name):
            for server in old, new:
                own = server["tools"].get(name, {})
                server["tools"][name] = {key: own.get(key) or server[key] for key in ("effect", "approval")}


def _guards(catalog: Catalog, ref: Ref) -> Json | None:
    document = catalog.documents.get(ref)
    return (
        document.spec.model_dump(mode="json", by_alias=True, include=_GUARDS[ref.kind]) if document else None
    )
