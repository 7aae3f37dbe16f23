"""The settings that give agents more room than is safe. docs/risks.md lists them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from runner.history.unasked import Unasked, unasked
from runner.run.matching import Labelled
from runner.run.spending import shared_budgets
from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds import Mission, Schedule, Trigger
from runner.spec.kinds.research import ANY_HOST
from runner.spec.kinds.team import LEAD, REVIEWER
from runner.spec.kinds.trigger import ANYONE
from runner.spec.kinds.workspace import is_on_machine

Severity = Literal["high", "low"]
_ADD_BUDGET = "Add `budgets: [{per: day, usd: 20}]` to a Policy."


@dataclass(frozen=True)
class Risk:
    severity: Severity
    spec: str  # such as Tool/deploy
    text: str
    advice: str


def risks(catalog: Catalog) -> list[Risk]:
    """The high ones first. A spec that does not load is left out."""
    found = [*_of_settings(catalog), *_of_policies(catalog)]
    for name, mission in catalog.missions.items():
        found += map(_of_effect, unasked(catalog, name))
        found += _of_mission(catalog, _named(catalog.defining(Ref("Mission", name))), mission)
    for name, schedule in catalog.schedules.items():
        found += _of_standing_work(catalog, Ref("Schedule", name), schedule)
    for name, trigger in catalog.triggers.items():
        found += _of_standing_work(catalog, Ref("Trigger", name), trigger)
    return sorted(set(found), key=lambda risk: (risk.severity != "high", risk.spec, risk.text))


def _of_settings(catalog: Catalog) -> Iterator[Risk]:
    if catalog.settings.sandbox == "unconfined":
        ref = next(ref for ref in catalog.documents if ref.kind == "Settings")
        text = "Commands run with no sandbox, so agents can reach the machine's files and secrets."
        yield Risk("high", _named(ref), text, "Remove `sandbox: unconfined`, or write `sandbox: ask`.")


def _of_policies(catalog: Catalog) -> Iterator[Risk]:
    for name, policy in catalog.policies.items():
        if policy.identities and not catalog.settings.signing:
            text = "Whoever may push to runner/state can forge a reply from one of its `identities`."
            yield Risk("high", f"Policy/{name}", text, "Add `signing` to Settings.")
        if any(ANY_HOST in entry.hosts for entry in policy.web):
            text = "Agents may fetch any public address, and so can be led to send out what they read."
            yield Risk("low", f"Policy/{name}", text, 'List the hosts in `web`, in place of "*".')


def _of_effect(effect: Unasked) -> Risk:
    is_high = effect.is_external and effect.is_every_call
    calls = "Calls" if effect.is_every_call else "Some calls"
    text = f"{calls} of {effect.tool} act outside the sandbox, and no person is asked."
    advice = "Keep `approval: required`, and let a Policy allow only the arguments that are safe."
    if not effect.is_every_call:
        advice = "Check that every call which the Policy's `allow` rule matches is safe."
    return Risk("high" if is_high else "low", _named(effect.ref), text, advice)


def _of_mission(catalog: Catalog, spec: str, mission: Mission) -> Iterator[Risk]:
    workspace = mission.workspace
    if not (mission.checks or mission.requires or mission.output_schema):
        yield Risk("low", spec, "Nothing proves its success.", "Add `checks` or `requires`.")
    if mission.checks and not mission.protect and _builds(catalog, mission):
        text = "Its agents can pass the checks by changing them."
        yield Risk("low", spec, text, "List the tests and their configuration in `protect`.")
    if wide := [host for host in workspace.network if host.startswith("*.")]:
        text = f"Its commands can send the workspace to any host under {', '.join(wide)}."
        yield Risk("low", spec, text, "List whole names in the workspace's `network`.")
    if (place := workspace.folder or workspace.zip) and is_on_machine(place):
        text = f"All of {place} is pushed with the state, unredacted."
        yield Risk("low", spec, text, "Keep secrets out of it, or set a private `stateRemote`.")
    if mission.forge and mission.forge.approve:
        text = "A model's review can approve a pull request, and may count towards merging it."
        yield Risk("high", spec, text, "Remove `forge.approve`.")
    for name, server in catalog.servers_of(mission).items():
        if not (server.url or server.sandbox):
            text = "Its program runs outside the sandbox, with the machine's files and network."
            yield Risk("low", f"McpServer/{name}", text, "Add `sandbox: true`, and list its `network`.")


def _of_standing_work(catalog: Catalog, ref: Ref, starter: Schedule | Trigger) -> Iterator[Risk]:
    # Pushing takes write access, whatever `from` says.
    is_open = isinstance(starter, Trigger) and ANYONE in starter.from_ and starter.events != ["push"]
    for name in () if starter.suspend else catalog.started_by(ref.name, starter):
        mission = catalog.missions[name]
        if not shared_budgets(catalog, Labelled(mission.team, catalog.labels_of(name))):
            who = "Anyone can start its runs" if is_open else "It starts runs again and again"
            text = f"{who}, and no shared budget limits their sum."
            yield Risk("high" if is_open else "low", _named(ref), text, _ADD_BUDGET)
        if is_open and (_builds(catalog, mission) or any(unasked(catalog, name))):
            text = "Anyone can instruct agents that change files, run commands or act outside unasked."
            narrow = "List the senders" if getattr(starter, "channel", None) else "Write `from: writers`"
            advice = f"{narrow}, or give its agents `mode: review` and only tools that ask."
            yield Risk("high", _named(ref), text, advice)
        elif is_open:
            text = "Anyone can instruct agents that read the workspace."
            yield Risk("low", _named(ref), text, "Write `from: writers`, unless its files are public.")


def _builds(catalog: Catalog, mission: Mission) -> bool:
    """A lead and a reviewer only read, whatever their mode."""
    workers = (seat.agent for seat in catalog.seats_of(mission) if seat.role not in (LEAD, REVIEWER))
    return any("edit" in agent.groups() for agent in workers)


def _named(ref: Ref) -> str:
    return f"{ref.kind}/{ref.name}"
