"""What the specs say of a call: allow it, deny it, or ask a person."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from runner.git.repository import LINK, mode_of
from runner.run.matching import Call, Served, covers_call, may_cover
from runner.spec.catalog import Catalog
from runner.spec.kinds.git import GIT, LOOKS
from runner.spec.kinds.policy import Rule
from runner.spec.kinds.remote import DELEGATE
from runner.tools.mcp.terms import offering
from runner.workspace.changes import Changes

Decision = Literal["allow", "requireApproval", "deny"]
_STRICTNESS = {"allow": 0, "requireApproval": 1, "deny": 2}
_BEYOND_ITS_PATHS = ("stash_drop", "worktree_", "bisect_run")
TAKEN_AWAY = "The tool was taken away after this run began."
READS_ALL = "Some files are kept from this agent, a command could read them, and no rule allows `run`."


@dataclass(frozen=True)
class Verdict:
    decision: Decision = "allow"
    reason: str = ""


def is_declared(definition: Mapping[str, object]) -> bool:
    """A Tool's definition is its spec. A forge tool's is what the mission allows."""
    return not definition.keys() & {"forge", "server", GIT}


def verdict(
    catalogs: Iterable[Catalog],
    call: Call,
    *,
    is_declared: bool = False,
    served: Served | None = None,
    is_persons: bool = False,
) -> Verdict:
    """The strictest of the pinned specs and those in force, so that only tightening applies at once."""
    return strictest(_verdict(catalog, call, is_declared, served, is_persons) for catalog in catalogs)


def of_git(
    catalogs: Sequence[Catalog], call: Call, command: str | None = None, *, is_persons: bool = False
) -> Verdict:
    """The strictest for any one path, so that a rule which allows one does not allow the rest with it.

    What the operation writes and runs is judged too, which can only tighten that.
    """
    operation = str(call.arguments.get("operation"))
    paths = call.paths if any(catalog.policies for catalog in catalogs) else ()
    calls = [replace(call, paths=[path]) for path in paths]
    if not paths or operation.startswith(_BEYOND_ITS_PATHS):
        calls.append(replace(call, paths=()))
    if operation not in LOOKS:
        calls += (replace(call, tool="write", arguments={"path": path}, paths=[path]) for path in paths)
    if command:
        calls.append(replace(call, tool="run", arguments={"command": command}, paths=()))
    return strictest(verdict(catalogs, each, is_persons=is_persons) for each in calls)


def barred(catalogs: Sequence[Catalog], call: Call, paths: Iterable[str]) -> set[str]:
    """The paths on which such a call would not simply be allowed."""
    guises = replace(call, arguments={"path": ""}).guises
    if not any(_restrictions(catalog, guise) for catalog in catalogs for guise in guises):
        return set()
    calls = (replace(call, arguments={"path": path}, paths=[path]) for path in paths)
    return {each.paths[0] for each in calls if verdict(catalogs, each).decision != "allow"}


def unwritable(catalogs: Sequence[Catalog], writing: Call, changes: Changes) -> set[str]:
    """A link can stand in for a folder, so it is also judged as all that could lie below it."""
    links = {f"{path}/*": path for path, entry in changes.items() if entry and mode_of(entry) == LINK}
    return {links.get(path, path) for path in barred(catalogs, writing, [*changes, *links])}


def _verdict(
    catalog: Catalog, call: Call, is_declared: bool, served: Served | None, is_persons: bool
) -> Verdict:
    ruled = [each for guise in call.guises_in(catalog, served) for each in _ruled(catalog, guise)]
    if call.tool == "run" and not ruled:
        kept = _restrictions(catalog, replace(call, tool="read", arguments={"path": ""}))
        return strictest(Verdict(rule.decision, READS_ALL) for rule in kept)
    if not (is_declared or served or call.tool in (DELEGATE, GIT)):
        return strictest(ruled)
    if not (approval := "required" if is_persons else _approval(catalog, call, served)):
        return Verdict("deny", TAKEN_AWAY)
    return strictest(ruled or [Verdict("requireApproval" if approval == "required" else "allow")])


def _approval(catalog: Catalog, call: Call, served: Served | None) -> str | None:
    """What the spec behind the tool asks for. None if there is no such spec any more."""
    if served:
        server = offering(catalog, *served)
        return server.approval_of(served[1]) if server else None
    tool, agent = catalog.tools.get(call.tool or ""), catalog.agents.get(call.agent or "")
    if call.tool == DELEGATE:
        # A person wrote the very words of an answer.
        return (
            ("never" if "answers" in call.arguments else agent.a2a.approval) if agent and agent.a2a else None
        )
    if call.tool == GIT:
        if agent and GIT not in agent.tools:
            return None
        return "never" if call.arguments.get("operation") in LOOKS else "required"
    return None if tool is None or (agent and call.tool not in agent.tools) else tool.approval


def _ruled(catalog: Catalog, call: Call) -> Iterator[Verdict]:
    for policy in catalog.policies.values():
        if rule := next((rule for rule in policy.rules if covers_call(rule.match, call)), None):
            yield Verdict(rule.decision, rule.reason)


def _restrictions(catalog: Catalog, call: Call) -> list[Rule]:
    rules = (rule for policy in catalog.policies.values() for rule in policy.rules)
    return [rule for rule in rules if rule.decision != "allow" and may_cover(rule.match, call)]


def strictest(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=lambda each: _STRICTNESS[each.decision], default=Verdict())
