"""What an agent has, found by equipping it, and what it lacks. No model is asked."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import filterfalse

from runner.api.chat.briefing import teams_of
from runner.api.chat.conversation import Conversation
from runner.mission import secrets, workers
from runner.mission.kits.kit import Kit, Post
from runner.run.matching import Call, may_cover
from runner.spec.kinds.agent import GROUPS, ToolGroup
from runner.spec.kinds.git import GIT, LOOKS
from runner.tools import policy
from runner.tools.calls import AnyTool
from runner.tools.schematic import Schematic

_BY_GROUP: dict[ToolGroup, tuple[str, ...]] = {
    "read": ("read", "search"),
    "edit": ("write", "edit", "run", "request_file"),
    "memory": ("memory_get", "memory_search", "memory_list", "memory_put"),
    "research": ("web_search", "web_fetch"),
    "task": ("task",),
}
_NEEDS = {
    "memory_put": "only missions keep notes, and not in the mode review",
    "web_search": "Settings has no `webSearch`",
    "web_fetch": "no Policy's `web` gives the agent a host",
}


@dataclass(frozen=True)
class Active:
    name: str
    source: str
    origin: dict[str, str]
    effect: str
    decision: str  # where no rule about paths or arguments matches
    otherwise: list[str]  # what such rules decide


@dataclass(frozen=True)
class Inactive:
    name: str
    kind: str
    why: str


@dataclass(frozen=True)
class Equipment:
    agent: str
    mode: str
    groups: list[str]
    tools: list[Active]
    skills: list[str]
    servers: dict[str, str]
    inactive: list[Inactive] | None


def team_in_scope(chat: Conversation) -> str | None:
    """For an agent that may not have its secrets alone, a team in which it may."""

    def is_barred(team: str | None) -> bool:
        brief = chat.briefing.brief(replace(chat.choices, team=team), "")
        return any(secrets.breach(brief, each) for each in chat.briefing.catalogs(brief)[1:])

    if chat.choices.team or not is_barred(None):
        return None
    return next(filterfalse(is_barred, teams_of(chat.job.brief.pinned.catalog, chat.seat.name)), None)


async def inspect(chat: Conversation, *, everything: bool) -> Equipment:
    chat.choose()
    await chat.unlock(only_servers=True)
    worker, kit = await workers.equipped(post := Post(chat.job, chat.seat, "work"))
    has, tools = worker.trace, [_active(post, tool) for tool in worker.tools]
    inactive = [*_lacking_tools(post, has.tools), *_lacking_others(post, kit)] if everything else None
    return Equipment(worker.name, has.mode, has.groups, tools, has.skills, has.servers, inactive)


def _active(post: Post, tool: AnyTool) -> Active:
    run, origin = post.job.run, tool.origin if isinstance(tool, Schematic) else {}
    served = (origin["server"], origin.get("remote_name", "")) if "server" in origin else None
    call = Call(run.state.started, post.seat.name, tool.name)
    decision = policy.verdict(run.catalogs(), call, is_declared=tool.source == "spec", served=served).decision
    arguments = dict.fromkeys(tool.schema.parameters.get("properties", ()))
    rules = (rule for catalog in run.catalogs() for each in catalog.policies.values() for rule in each.rules)
    otherwise = {
        rule.decision
        for rule in rules
        for guise in replace(call, arguments=arguments).guises
        if may_cover(rule.match, guise)
        and (rule.match.arguments or (rule.match.path and ("path" in arguments or tool.name == GIT)))
    }
    if tool.name == GIT:
        looking = policy.verdict(run.catalogs(), replace(call, arguments={"operation": LOOKS[0]})).decision
        decision, otherwise = looking if tool.effect == "read" else decision, {*otherwise, looking}
    return Active(tool.name, tool.source, origin, tool.effect, decision, sorted(otherwise - {decision}))


def _lacking_tools(post: Post, active: list[str]) -> Iterator[Inactive]:
    agent = post.agent
    for group, name in ((group, name) for group, names in _BY_GROUP.items() for name in names):
        if name in active:
            continue
        if agent.is_outside:
            why = "an outside agent brings its own tools"
        elif group in post.groups:
            why = _NEEDS[name]
        elif group in GROUPS[post.mode]:
            why = f"the agent's `toolGroups` turns {group} off"
        else:
            why = f"the mode {post.mode} lacks the group {group}"
        yield Inactive(name, "tool", why)
    for name in (GIT, *post.job.brief.pinned.catalog.tools):
        if name not in active:
            yield Inactive(name, "tool", "the agent's `tools` does not name it")


def _lacking_others(post: Post, kit: Kit) -> Iterator[Inactive]:
    blueprint = post.job.brief.pinned
    for name, server in blueprint.catalog.servers.items():
        if name not in post.agent.mcp_servers:
            yield Inactive(name, "server", "the agent's `mcpServers` does not name it")
        elif (how := kit.servers.get(name, "") if server.enabled else "it has `enabled: false`") != "ok":
            yield Inactive(name, "server", how)
    at_hand = {*kit.skills, *(tool.name for tool in kit.tools), *kit.servers}
    for name, skill in blueprint.skills.usable.items():
        header = skill.header
        if name in kit.skills:
            continue
        if post.mode not in (header.mode or [post.mode]):
            why = f"it is for the mode {' or '.join(header.mode)}"
        elif header.only_by_name:
            why = "the agent's `skills` does not name it"
        elif header.triggers and at_hand.issuperset(header.requires):
            why = f"nothing has triggered it: {', '.join(header.triggers)}"
        else:
            why = f"it requires {', '.join(header.requires)}" if header.requires else "there are too many"
        yield Inactive(name, "skill", why)
