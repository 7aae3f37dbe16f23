"""Checks the names of tools and their arguments, in Tool specs and in policies."""

from collections.abc import Iterator

from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds.policy import CallMatch, RunMatch
from runner.spec.problems import did_you_mean, quoted
from runner.tools.builtin import tools_for

BUILT_IN = {tool.name: tool for tool in tools_for("build")}
OWN_ACTIONS = ("deliver", "setup", "checks")  # what the runner asks leave for by itself
RESERVED = (*BUILT_IN, *OWN_ACTIONS, "submit_plan", "submit_review", "check", "delivery")

Fault = tuple[Ref, tuple[str | int, ...], str, str]


def naming_faults(catalog: Catalog) -> Iterator[Fault]:
    for name in catalog.tools:
        if name in RESERVED:
            yield Ref("Tool", name), (), f"{quoted(name)} is the name of a built-in tool", "Choose another."
        elif "." in name or not name[0].isalpha():
            cause = f"not every vendor takes {quoted(name)} as a tool's name"
            yield Ref("Tool", name), (), cause, "Start it with a letter, and use no dot."
    # A mistyped name would match nothing, and so protect nothing.
    for owner, policy in catalog.policies.items():
        for section in ("rules", "approvals", "budgets"):
            for index, entry in enumerate(getattr(policy, section)):
                for field, name, known in _names(catalog, entry.match, section):
                    if "*" not in name and name not in known:
                        cause = f"there is no {field.removesuffix('s')} {quoted(name)}"
                        advice = did_you_mean(name, known, "Correct it, or remove it from the Policy.")
                        yield Ref("Policy", owner), (section, index, "match", field), cause, advice


def _names(catalog: Catalog, match: RunMatch, section: str) -> Iterator[tuple[str, str, list[str]]]:
    """Each name in a match, with its field and the names that exist."""
    defined = [*catalog.documents, *catalog.stalled]
    for field in ("tool", "agent", "team"):
        known = [each.name for each in defined if each.kind.lower() == field]
        known += [*BUILT_IN, *(OWN_ACTIONS if section == "approvals" else ())] * (field == "tool")
        yield from ((field, name, known) for name in getattr(match, field, None) or ())
    if isinstance(match, CallMatch) and match.tool:
        arguments = [_arguments(catalog, tool) for tool in match.tool]
        if all(arguments):
            if match.path:
                yield "arguments", "path", [name for each in arguments for name in each]
            yield from (
                ("arguments", name, [a for each in arguments for a in each]) for name in match.arguments
            )


def _arguments(catalog: Catalog, tool: str) -> list[str]:
    """None, where they are not known."""
    if tool in BUILT_IN:
        return list(BUILT_IN[tool].schema.parameters["properties"])
    return list(catalog.tools[tool].parameters.get("properties", ())) if tool in catalog.tools else []
