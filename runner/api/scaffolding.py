"""Writes one new spec, filling in what was not given from the specs that exist."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args

from runner.api import teaming, tokens
from runner.api.checkups import research
from runner.api.defaults import FALLBACK_MODEL, builders, default_model
from runner.api.drafting import Drafts
from runner.core.errors import UsageError
from runner.git.checkout import Checkout
from runner.shapes.authority import NewToken
from runner.spec import inputs
from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds import Channel, spelled
from runner.spec.kinds.channel import USUAL_EVENTS
from runner.spec.kinds.template import SHIPPED_TEMPLATES
from runner.spec.missions import STARTERS
from runner.spec.problems import did_you_mean

Facts = dict[str, object]


@dataclass(frozen=True)
class Wishes:
    """The options of `runner new`, under their names."""

    goal: str | None = None
    check: Sequence[str] = ()
    protect: Sequence[str] = ()
    team: str | None = None
    agent: Sequence[str] = ()
    lead: str | None = None
    reviewer: str | None = None
    model: str | None = None
    instructions: str | None = None
    base_url: str | None = None
    key_env: str | None = None
    template: str | None = None
    param: Mapping[str, str] = field(default_factory=dict)
    type: str | None = None


@dataclass(frozen=True)
class Scaffold:
    path: Path
    notices: list[str] = field(default_factory=list)
    secret: str | None = None  # of a Token


def scaffold(checkout: Checkout, kind: str, name: str, wishes: Wishes) -> Scaffold:
    kind = kind.lower()
    if kind not in _KINDS:
        advice = did_you_mean(kind, _KINDS, f"Use one of: {', '.join(_KINDS)}.")
        advice = "Use `runner mcp add`." if kind == "mcpserver" else advice
        raise UsageError(f"`runner new` cannot write a {kind!r}.", advice)
    is_templated = kind == "team" and (wishes.template or wishes.param)
    folder, options, facts_for = _TEMPLATED if is_templated else _KINDS[kind]
    if kind == "teamtemplate":
        wishes = replace(
            wishes, template=wishes.template or (name if name in SHIPPED_TEMPLATES else "coding")
        )
    for option, value in vars(wishes).items():
        if value and option not in options:
            what = "a team from a template" if is_templated else "this kind"
            raise UsageError(f"--{option.replace('_', '-')} does not apply to {what}.", "Leave it out.")
    drafts, ref = Drafts(checkout), Ref(spelled(kind), name)
    if file := drafts.catalog.file_of(ref):
        raise UsageError(f"{ref} exists already, in {file}.", "Edit that, or choose another name.")
    if kind == "settings" and any(each.kind == ref.kind for each in drafts.catalog.documents):
        raise UsageError("There is a Settings already, and there can be only one.", "Edit that.")
    facts, secret = facts_for(drafts.catalog, wishes), tokens.new_secret() if kind == "token" else None
    if secret:
        facts |= tokens.facts_of(NewToken.model_construct(name=name), secret)
    drafts.add(f"{folder}/{name}.yaml", "templated" if is_templated else kind, **facts | {"name": name})
    [path] = drafts.write()
    after = drafts.result()
    agents = {each: agent for each, agent in after.agents.items() if each not in drafts.catalog.agents}
    notices = [*drafts.warnings(), *research.notices(after, agents)]
    if kind == "mission" and wishes.goal is None:
        notices.append("It is suspended until you write its goal and remove `suspend: true`.")
    elif ref.kind in STARTERS:
        notices.append("It is suspended until you say when it runs and remove `suspend: true`.")
    elif wishes.type == "mail":
        notices.append("It is suspended until you name its server and addresses, and remove `suspend: true`.")
    return Scaffold(path, notices, secret)


def _mission(catalog: Catalog, wishes: Wishes) -> Facts:
    if len(wishes.agent) + bool(wishes.team) > 1:
        raise UsageError("A mission has one team or one agent.", "Give --team or --agent, once.")
    team = None if wishes.agent else wishes.team or next(iter(catalog.teams), None)
    agent = None if team else (wishes.agent or _builders(catalog))[0]
    checks, protect = list(wishes.check), list(wishes.protect)
    return {"team": team, "agent": agent, "goal": wishes.goal, "checks": checks, "protect": protect}


def _test(catalog: Catalog, wishes: Wishes) -> Facts:
    return {
        "agent": _mission(catalog, replace(wishes, agent=wishes.agent or _builders(catalog)[:1]))["agent"]
    }


def _agent(catalog: Catalog, wishes: Wishes) -> Facts:
    return {"model": _model(catalog, wishes), "instructions": wishes.instructions}


def _model(catalog: Catalog, wishes: Wishes) -> str:
    in_use = next((agent.model for agent in catalog.agents.values() if agent.model), None)
    return wishes.model or in_use or default_model() or FALLBACK_MODEL


def _team(catalog: Catalog, wishes: Wishes) -> Facts:
    by_mode = {agent.mode: name for name, agent in reversed(catalog.agents.items())}
    workers = wishes.agent or _builders(catalog)[:1]
    lead = wishes.lead or by_mode.get("plan") or workers[0]
    return {"lead": lead, "workers": workers, "reviewer": wishes.reviewer or by_mode.get("review")}


def _templated(catalog: Catalog, wishes: Wishes) -> Facts:
    if not wishes.template:
        raise UsageError(
            "--param is for a template.", "Name one with --template; `runner new --list` has them."
        )
    template, model = teaming.offer(catalog, wishes.template), _model(catalog, wishes)
    schema = template.parameters
    takes_model = wishes.model or "model" in inputs.missing(schema, inputs.completed(schema, {}))
    lines = teaming.parameter_lines(template, ({"model": model} if takes_model else {}) | dict(wishes.param))
    return {"template": template.name, "roles": template.roles, "parameters": lines, "model": model}


def _template(catalog: Catalog, wishes: Wishes) -> Facts:
    return {"body": teaming.body_of(wishes.template or ""), "shipped": SHIPPED_TEMPLATES}


def _provider(catalog: Catalog, wishes: Wishes) -> Facts:
    return {"base_url": wishes.base_url or "http://127.0.0.1:8080/v1", "key_env": wishes.key_env}


def _channel(catalog: Catalog, wishes: Wishes) -> Facts:
    if (type := wishes.type or "webhook") not in (known := get_args(Channel.model_fields["type"].annotation)):
        raise UsageError(f"There is no type {type!r}.", f"Use one of: {', '.join(known)}.")
    return {"type": type, "events": USUAL_EVENTS}


def _builders(catalog: Catalog) -> list[str]:
    if found := builders(catalog):
        return found
    raise UsageError(
        "There is no agent to do the work.", "Run `runner init` or `runner new agent NAME` first."
    )


_OF_MISSIONS = ("goal", "check", "protect", "team", "agent")
_TEMPLATED = "teams", ("template", "param", "model"), _templated
# By kind: its folder, its options, and what its template is told.
_KINDS: dict[str, tuple[str, tuple[str, ...], Callable[[Catalog, Wishes], Facts]]] = {
    "mission": ("specs/missions", _OF_MISSIONS, _mission),
    "schedule": ("specs/schedules", _OF_MISSIONS, _mission),
    "trigger": ("specs/triggers", _OF_MISSIONS, _mission),
    "workspace": ("specs/workspaces", (), lambda catalog, wishes: {}),
    "agent": ("specs/agents", ("model", "instructions"), _agent),
    "team": ("teams", ("lead", "agent", "reviewer"), _team),
    "teamtemplate": ("templates/teams", ("template",), _template),
    "provider": ("specs/providers", ("base_url", "key_env"), _provider),
    "tool": ("specs/tools", (), lambda catalog, wishes: {}),
    "policy": ("specs/policies", (), lambda catalog, wishes: {}),
    "channel": ("specs/channels", ("type",), _channel),
    "query": ("specs/queries", (), lambda catalog, wishes: {}),
    "test": ("specs/tests", ("agent",), _test),
    "token": ("specs/tokens", (), lambda catalog, wishes: {}),
    "settings": ("specs/settings", (), lambda catalog, wishes: {}),
}
