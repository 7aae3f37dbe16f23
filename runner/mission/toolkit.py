"""Checks the names of tools and their arguments, in Tool specs and in policies."""

from collections.abc import Iterable, Iterator, Mapping

from runner.run.matching import allows
from runner.spec import coherence
from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds import McpServer, Mission
from runner.spec.kinds.git import GIT
from runner.spec.kinds.mission import CHANGE
from runner.spec.kinds.policy import CallMatch, RunMatch
from runner.spec.kinds.remote import DELEGATE
from runner.spec.problems import did_you_mean, quoted
from runner.tools import forge
from runner.tools.builtin import set_output, tools_for, wait_signal
from runner.tools.mcp.naming import known_names, may_have

BUILT_IN = {tool.name: tool for tool in tools_for(("read", "edit"))}
OF_GROUPS = (
    *("memory_get", "memory_put", "memory_search", "memory_list", "web_search", "web_fetch", "task", "skill"),
    DELEGATE,
    GIT,
)
OWN_ACTIONS = ("deliver", "setup", "checks")  # what the runner asks leave for by itself
RESERVED = (
    *BUILT_IN,
    *OF_GROUPS,
    *OWN_ACTIONS,
    "submit_plan",
    "submit_review",
    "check",
    "delivery",
    set_output.NAME,
    wait_signal.NAME,
)

Fault = tuple[Ref, tuple[str | int, ...], str, str]


def taken_names(catalog: Catalog) -> set[str]:
    """No server's tool may have one of these, or what a Policy allows that tool would hold for it too."""
    return {*RESERVED, *forge.READS, *forge.WRITES, CHANGE, *catalog.tools}


def naming_faults(catalog: Catalog) -> Iterator[Fault]:
    for name in catalog.tools:
        if name in RESERVED:
            yield Ref("Tool", name), (), f"{quoted(name)} is the name of a built-in tool", "Choose another."
        elif "." in name or not name[0].isalpha():
            cause = f"not every vendor takes {quoted(name)} as a tool's name"
            yield Ref("Tool", name), (), cause, "Start it with a letter, and use no dot."
    # A mistyped name would match nothing, and so protect nothing.
    for owner, policy in catalog.policies.items():
        for at, match in policy.matches():
            for field, name, known in _names(catalog, match, at[0]):
                if "*" not in name and name not in known:
                    cause = f"there is no {field.removesuffix('s')} {quoted(name)}"
                    advice = did_you_mean(name, known, "Correct it, or remove it from the Policy.")
                    yield Ref("Policy", owner), (*at, field), cause, advice
            if isinstance(match, CallMatch) and match.tool == [GIT]:
                from runner.tools.git.rules import slips

                rules = policy.rules[: int(at[1]) + 1] if at[0] == "rules" else []
                for keys, cause, advice in slips(match, rules):
                    yield Ref("Policy", owner), (*at, *keys), cause, advice


def mission_faults(catalog: Catalog) -> Iterator[coherence.Fault]:
    for name, mission in catalog.missions.items():
        if catalog.problem_of(name):
            continue
        tools, servers, posts = catalog.tools_of(mission), catalog.servers_of(mission), _posts(mission)
        for tool in tools.keys() & {*posts, *(forge.READS if mission.forge else ())}:
            yield (
                name,
                ("forge",),
                f"the Tool {tool} has the name of one of its forge tools",
                "Rename the Tool.",
            )
        for label in mission.forge.labels if mission.forge else ():
            if "*" not in label and allows(
                catalog.awaited_labels(mission.workspace.repository), label.lower()
            ):
                cause = f"a Trigger waits for the label {quoted(label)}, so no agent may add it"
                yield name, ("forge", "labels"), cause, "Remove it, and leave that label to people."
        has_git = any(GIT in seat.agent.tools for seat in catalog.seats_of(mission))
        for index, each in enumerate(mission.requires):
            known = [CHANGE, *tools, *posts, *_served(servers, [each.tool]), *[GIT] * has_git]
            if each.count > posts.get(each.tool, each.count) or each.tool in forge.WRITES.keys() - known:
                cause = f"it requires more of {each.tool} than `forge` allows"
                yield name, ("requires", index), cause, f"Allow it with `forge.{forge.WRITES[each.tool]}`."
            elif each.tool not in known:
                advice = did_you_mean(each.tool, known, f"Use one of: {', '.join(known)}.")
                yield name, ("requires", index), f"none of its agents has a tool {quoted(each.tool)}", advice


def _posts(mission: Mission) -> dict[str, int]:
    """How many calls of each forge tool it allows."""
    if not (access := mission.forge):
        return {}
    allowed = {tool: getattr(access, field) for tool, field in forge.WRITES.items()}
    return {tool: access.max_labels if tool == "label" else most for tool, most in allowed.items() if most}


def _names(catalog: Catalog, match: RunMatch, section: str | int) -> Iterator[tuple[str, str, list[str]]]:
    """Each name in a match, with its field and the names that exist."""
    defined = [*catalog.documents, *catalog.stalled]
    for field in ("tool", "agent", "team", "schedule"):
        known = [each.name for each in defined if each.kind.lower() == field]
        names = getattr(match, field, None) or ()
        known += [
            *_served(catalog.servers, names if field == "tool" else ()),
            *BUILT_IN,
            *OF_GROUPS,
            *forge.READS,
            *forge.WRITES,
            *(OWN_ACTIONS if section == "approvals" else ()),
        ] * (field == "tool")
        yield from ((field, name, known) for name in names if not _is_in_doubt(catalog, field, name))
    if isinstance(match, CallMatch) and match.tool:
        arguments = [arguments_of(catalog, tool) for tool in match.tool]
        if all(arguments):
            if match.path and GIT not in match.tool:
                yield "arguments", "path", [name for each in arguments for name in each]
            yield from (
                ("arguments", name, [a for each in arguments for a in each]) for name in match.arguments
            )


def _is_in_doubt(catalog: Catalog, field: str, name: str) -> bool:
    """Whether a broken spec may be what gives that name. A Policy that uses it must not halt all work."""
    if field == "tool":
        return any(ref.kind == "McpServer" and ref.name not in catalog.servers for ref in catalog.stalled)
    return field == "agent" and bool(catalog.broken_maker(name))


def _served(servers: Mapping[str, McpServer], names: Iterable[str]) -> list[str]:
    """The tools that these servers' specs spell out, and those of the names that they may have."""
    return [
        name
        for server, spec in servers.items()
        for name in (*known_names(server, spec), *names)
        if may_have(server, spec, name)
    ]


def arguments_of(catalog: Catalog, tool: str) -> list[str]:
    """None, where they are not known."""
    if tool == GIT:
        from runner.tools.git.rules import ARGUMENTS

        return ARGUMENTS
    if tool in BUILT_IN:
        return list(BUILT_IN[tool].schema.parameters["properties"])
    return list(catalog.tools[tool].parameters.get("properties", ())) if tool in catalog.tools else []
