"""Which specs use which secrets."""

from collections.abc import Iterator

from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds import Mission, Secret, Workspace
from runner.spec.kinds.secret import secrets_in

Use = tuple[Ref, Secret]


def written(catalog: Catalog) -> Iterator[Use]:
    """Every reference in the specs. It runs in each pass, so it looks only where one can be."""
    for ref, document in catalog.documents.items():
        if ref.kind in ("Provider", "Tool", "McpServer", "Workspace", "Channel", "Settings"):
            yield from _uses(ref, document.spec)
    for name, agent in catalog.agents.items():
        if agent.a2a:
            yield from _uses(Ref("Agent", name), agent.a2a)
    for name, mission in catalog.missions.items():
        if mission.workspace.forge or mission.workspace.setup_env:
            yield from _uses(catalog.defining(Ref("Mission", name)), mission.workspace)


def reached(catalog: Catalog, name: str) -> Iterator[Use]:
    """Those that a run of the mission is given, whatever is set on this machine."""
    mission = catalog.missions[name]
    seats = catalog.seats_of(mission)
    for provider in dict.fromkeys(agent.provider for seat in seats for agent in seat.variants):
        if provider in catalog.providers:
            yield from _uses(Ref("Provider", provider), catalog.providers[provider].secrets({}))
    yield from of_search(catalog, mission, catalog)
    yield from of_mission(catalog, name)


def of_mission(catalog: Catalog, name: str, *, with_effects: bool = True) -> Iterator[Use]:
    """Those of the specs that a run pins."""
    mission = catalog.missions[name]
    for each, tool in catalog.tools_of(mission).items():
        if with_effects or tool.effect == "read":
            yield from _uses(Ref("Tool", each), tool)
    for each, server in catalog.servers_of(mission).items():
        yield from _uses(Ref("McpServer", each), server)
    for seat in catalog.seats_of(mission):
        yield from _uses(Ref("Agent", seat.name), seat.agent.a2a)
    yield from _uses(
        Ref("Workspace", mission.workspace.extend or f"of {name}"), of_workspace(mission.workspace)
    )


def of_workspace(workspace: Workspace) -> list[Secret]:
    return list(secrets_in([workspace.token, workspace.setup_env]))


def of_search(catalog: Catalog, mission: Mission, live: Catalog) -> Iterator[Use]:
    search = live.settings.web_search
    if search and any("research" in seat.agent.groups() for seat in catalog.seats_of(mission)):
        yield from _uses(Ref("Settings", "webSearch"), search)


def _uses(ref: Ref, value: object) -> Iterator[Use]:
    return ((ref, secret) for secret in secrets_in(value))
