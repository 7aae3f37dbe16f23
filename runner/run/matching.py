"""Whether a Policy's `match` covers a run, a call or a request."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Protocol

import orjson

from runner.core import clock
from runner.run.events import Requested
from runner.spec.catalog import Catalog
from runner.spec.kinds.policy import Approvers, CallMatch, RunMatch
from runner.spec.naming import local_name
from runner.workspace.changes import matcher
from runner.workspace.repo import worktree_of

Served = tuple[str, str]  # an MCP server, and its own name for a tool
# A rule about reading or writing a file holds for whichever tool does it.
_ALSO = {"search": ("read",), "edit": ("read", "write"), "request_file": ("write",)}


class Owner(Protocol):
    """A run, as a policy tells it from others."""

    @property
    def team(self) -> str | None: ...

    @property
    def labels(self) -> Mapping[str, str]: ...


@dataclass(frozen=True)
class Labelled:
    team: str | None
    labels: Mapping[str, str]


@dataclass(frozen=True)
class Call:
    owner: Owner
    agent: str | None
    tool: str | None
    arguments: Mapping[str, object] = field(default_factory=dict)
    paths: Sequence[str] = ()

    @property
    def guises(self) -> list["Call"]:
        return [self, *(replace(self, tool=tool) for tool in _ALSO.get(self.tool or "", ()))]

    def guises_in(self, catalog: Catalog, served: Served | None) -> list["Call"]:
        """Later specs may give a server's tool another name than the run knows it by."""
        if served and (server := catalog.servers.get(served[0])):
            return [*self.guises, replace(self, tool=local_name(served[0], server, served[1]))]
        return self.guises


def served_by(definition: Mapping[str, object]) -> Served | None:
    return (str(definition["server"]), str(definition.get("tool"))) if "server" in definition else None


def covers_run(match: RunMatch, owner: Owner) -> bool:
    return allows(match.team, owner.team) and _allows_each(match.labels, owner.labels)


def may_cover(match: CallMatch, call: Call) -> bool:
    """Whatever the call's paths, and the values of its arguments."""
    is_caller = allows(match.agent, call.agent) and covers_run(match, call.owner)
    return allows(match.tool, call.tool) and is_caller and match.arguments.keys() <= call.arguments.keys()


def covers_call(match: CallMatch, call: Call) -> bool:
    # A file is the same file in whichever worktree.
    paths = (worktree_of(path)[1] or "." for path in call.paths)
    is_on_path = match.path is None or any(map(matcher(match.path), paths))
    return may_cover(match, call) and is_on_path and _allows_each(match.arguments, call.arguments)


def approvers_of(catalog: Catalog, owner: Owner, request: Requested) -> list[Approvers]:
    subject = request.subject
    call = Call(owner, request.agent, subject.get("tool"), subject.get("arguments", {}), request.paths)
    guises = call.guises_in(catalog, served_by(request.definition or {}))
    if preview := subject.get("preview"):  # a git operation also writes files, and may run a command
        guises += (replace(call, tool="write", arguments={"path": path}, paths=[path]) for path in call.paths)
        if "command" in preview:
            guises.append(replace(call, tool="run", arguments={"command": preview["command"]}))
    return [
        rule
        for policy in catalog.policies.values()
        for rule in policy.approvals
        if (rule.match.type is None or request.type in rule.match.type)
        and any(covers_call(rule.match, guise) for guise in guises)
    ]


def expiry(catalogs: Iterable[Catalog], owner: Owner, request: Requested) -> str | None:
    """An unknown outcome stays with a person for as long as it takes."""
    if request.type == "effect" or not request.at:
        return None
    rules = (rule for catalog in catalogs for rule in approvers_of(catalog, owner, request))
    return min((clock.later(rule.expires, request.at) for rule in rules if rule.expires), default=None)


def _allows_each(patterns: Mapping[str, list[str]], values: Mapping[str, object]) -> bool:
    return all(name in values and allows_value(each, values[name]) for name, each in patterns.items())


def allows_value(patterns: list[str], value: object) -> bool:
    """YAML also spells a boolean as `True` or `TRUE`."""
    return allows([each.lower() for each in patterns] if isinstance(value, bool) else patterns, _text(value))


def is_named(missions: Sequence[str], teams: Sequence[str], mission: str, team: str | None) -> bool:
    """By a Token. An item of `forEach` goes with its mission."""
    return allows([*missions, *(f"{each}.*" for each in missions)], mission) or allows(list(teams), team)


def allows(patterns: list[str] | None, text: str | None) -> bool:
    # In a command, `[` and `?` are themselves.
    literal = (each.replace("[", "[[]").replace("?", "[?]") for each in patterns or ())
    return patterns is None or (text is not None and any(fnmatchcase(text, each) for each in literal))


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else orjson.dumps(value).decode()
