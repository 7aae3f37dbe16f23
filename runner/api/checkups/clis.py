"""Starts each coding agent's program in the sandbox, as far as its first request. No model is asked."""

import asyncio
import math
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from runner.api.findings import Finding, attempt
from runner.mission.blueprint import Blueprint
from runner.reconcile.site import Site
from runner.run.shell import containers_of
from runner.sandbox.choice import choose
from runner.sandbox.command import Command
from runner.spec.kinds import Agent, Settings, Workspace

PATIENCE_SECONDS = 60


def findings(site: Site, blueprint: Blueprint) -> Iterator[Finding]:
    catalog = blueprint.catalog
    uses: list[tuple[Agent, Workspace]] = [
        (seat.agent, each.workspace)
        for each in catalog.missions.values()
        for seat in catalog.seats_of(each)
        if seat.agent.cli
    ]
    used = {agent.cli for agent, _ in uses}
    uses += [
        (agent, Workspace.unset()) for agent in catalog.agents.values() if agent.cli and agent.cli not in used
    ]
    for (cli, image), use in {(agent.cli, place.image): (agent, place) for agent, place in uses}.items():
        check = f"cli {cli} in {image}" if image else f"cli {cli}"
        yield attempt(check, partial(_tried, site, catalog.settings, *use))


def _tried(site: Site, settings: Settings, agent: Agent, workspace: Workspace) -> str:
    from runner.core.text import one_line
    from runner.mission.outside.coding import session as sessions
    from runner.mission.outside.coding.programs import PROGRAMS
    from runner.mission.outside.coding.programs.program import Wishes
    from runner.mission.outside.coding.relay.door import Door

    program = PROGRAMS[agent.cli or ""]
    if workspace.image:
        sandbox = containers_of(workspace, site.cache, tidy=False)
    else:
        sandbox = choose(settings.sandbox, settings.toolchains, [site.checkout.root])
    if unfit := sessions.unfit(sandbox, program):
        raise unfit
    wishes = Wishes(agent.model_name, None, agent.max_output_tokens, agent.command_timeout)

    async def start(folder: Path, stage: Path) -> str:
        door = Door(program.dialect.route)
        command = program.command(Command("", folder, math.inf), wishes, "Say OK.", stage, door.serve)
        async with sessions.started(sandbox, command, door, lambda chunk: None) as session:
            has_asked = await session.next_request(PATIENCE_SECONDS)
            exit_code = session.process.result().exit_code if session.process.done() else None
        if not has_asked:
            raise sessions.unusable(program, exit_code, one_line(session.last_words(site.redactor.text), 300))
        return f"{program.title} starts in the sandbox, and reaches the relay"

    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as stage:
        return asyncio.run(start(Path(folder), Path(stage)))
