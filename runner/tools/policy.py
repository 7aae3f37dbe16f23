"""What the specs say of a call: allow it, deny it, or ask a person."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from runner.run.matching import Call, covers_call
from runner.spec.catalog import Catalog

Decision = Literal["allow", "requireApproval", "deny"]
_STRICTNESS = {"allow": 0, "requireApproval": 1, "deny": 2}
# A rule about reading or writing a path holds for whichever tool does it.
_AKIN = {"search": "read", "edit": "write", "request_file": "write", "run": "write"}


@dataclass(frozen=True)
class Verdict:
    decision: Decision = "allow"
    reason: str = ""
    is_for_path: bool = False


def verdict(catalogs: Iterable[Catalog], call: Call, *, is_declared: bool = False) -> Verdict:
    """The strictest of the pinned specs and those in force, so that only tightening applies at once."""
    return _strictest(_verdict(catalog, call, is_declared) for catalog in catalogs)


def guards_paths(catalogs: Iterable[Catalog]) -> bool:
    return any(
        rule.match.path for each in catalogs for policy in each.policies.values() for rule in policy.rules
    )


def _verdict(catalog: Catalog, call: Call, is_declared: bool) -> Verdict:
    ruled = _ruled(catalog, call)
    if call.paths and call.tool in _AKIN:
        ruled += [each for each in _ruled(catalog, replace(call, tool=_AKIN[call.tool])) if each.is_for_path]
    if not is_declared:
        return _strictest(ruled)
    tool, agent = catalog.tools.get(call.tool or ""), catalog.agents.get(call.agent or "")
    if tool is None or (agent and call.tool not in agent.tools):
        return Verdict("deny", "The tool was taken away after this run began.")
    return _strictest(ruled or [Verdict("requireApproval" if tool.approval == "required" else "allow")])


def _ruled(catalog: Catalog, call: Call) -> list[Verdict]:
    policies = catalog.policies.values()
    firsts = (next((rule for rule in each.rules if covers_call(rule.match, call)), None) for each in policies)
    return [Verdict(rule.decision, rule.reason, rule.match.path is not None) for rule in firsts if rule]


def _strictest(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=lambda each: (_STRICTNESS[each.decision], each.is_for_path), default=Verdict())
