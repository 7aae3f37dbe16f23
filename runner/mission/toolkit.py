"""Checks the names of tools, in Tool specs and in policies."""

from collections.abc import Iterator

from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds import Policy
from runner.spec.problems import did_you_mean, quoted

BUILT_IN = ("read", "search", "write", "edit", "run", "ask_user", "request_file")
# What the runner asks leave for by itself, and what ends a turn.
OWN_ACTIONS = ("deliver", "setup", "checks")
RESERVED = (*BUILT_IN, *OWN_ACTIONS, "submit_plan", "submit_review", "check", "delivery")

Fault = tuple[Ref, tuple[str | int, ...], str, str]


def naming_faults(catalog: Catalog) -> Iterator[Fault]:
    for name in catalog.tools:
        if name in RESERVED:
            yield Ref("Tool", name), (), f"{quoted(name)} is the name of a built-in tool", "Choose another."
        elif "." in name or not name[0].isalpha():
            cause = f"not every vendor takes {quoted(name)} as a tool's name"
            yield Ref("Tool", name), (), cause, "Start it with a letter, and use no dot."
    for name, policy in catalog.policies.items():
        yield from _dangling(catalog, Ref("Policy", name), policy)


def _dangling(catalog: Catalog, ref: Ref, policy: Policy) -> Iterator[Fault]:
    """A mistyped name would match nothing, and so protect nothing."""
    defined = [*catalog.documents, *catalog.stalled]
    for section in ("rules", "approvals", "budgets"):
        for index, entry in enumerate(getattr(policy, section)):
            for field in ("tool", "agent", "team"):
                known = [each.name for each in defined if each.kind.lower() == field]
                known += [*BUILT_IN, *(OWN_ACTIONS if section == "approvals" else ())] * (field == "tool")
                for name in getattr(entry.match, field, None) or ():
                    if "*" not in name and name not in known:
                        advice = did_you_mean(name, known, "Correct it, or remove it from the Policy.")
                        yield (
                            ref,
                            (section, index, "match", field),
                            f"there is no {field} {quoted(name)}",
                            advice,
                        )
