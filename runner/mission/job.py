"""Everything that the steps of one run work with."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from runner.agent import loop
from runner.core.clock import stopwatch
from runner.core.text import clip
from runner.mission.brief import Brief
from runner.models.client import Models
from runner.run import events
from runner.run.budget import Purse
from runner.run.context import Run
from runner.run.halts import Failure
from runner.run.shell import Sandboxes, Shell
from runner.run.state import RunState
from runner.run.task import Task
from runner.spec.kinds import Secret
from runner.tools.builtin import tools_for
from runner.tools.calls import AnyTool
from runner.tools.declared import Declared
from runner.tools.desk import TaskDesk
from runner.workspace.changes import Changes, protector
from runner.workspace.copy import Copy
from runner.workspace.ignore import keeper
from runner.workspace.scratch import Scratch
from runner.workspace.setup import Setup, SetupCache
from runner.workspace.source import Base

KEPT_OUTPUT_CHARS = 20_000

# Opens a pull request from a run's result branch, and gives its address, or None where there is no forge.
Propose = Callable[[Run, events.Delivered], Awaitable[str | None]]


class Facilities:
    """What all the runs of a process share."""

    def __init__(self, cache: Path, hidden: list[Path], wires: dict[str, str]) -> None:
        self.models = Models(wires)
        self.sandboxes = Sandboxes(hidden)
        self.scratch = Scratch(cache)
        self.setups = SetupCache(cache)

    async def close(self) -> None:
        await self.models.close()
        self.scratch.close()
        self.setups.prune()


@dataclass
class Job:
    run: Run
    brief: Brief
    base: Base
    purse: Purse
    facilities: Facilities
    propose: Propose | None = None
    is_rehearsal: bool = False
    merging: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def state(self) -> RunState:
        return self.run.state

    @cached_property
    def shell(self) -> Shell:
        settings, env = self.brief.live.catalog.settings, self.brief.mission.workspace.env
        return Shell(self.run, self.base, self.facilities.sandboxes, settings, env)

    def render(self, template: str, **facts: object) -> str:
        requests = self.state.requests.values()
        answers = [
            {"question": request.asked.subject["question"], "answer": request.decided.answer}
            for request in requests
            if request.asked.type == "question" and request.decided and request.decided.answer
        ]
        facts |= {
            "mission": self.brief.mission,
            "max_rounds": self.state.retried_round + self.brief.max_rounds,
            "outline": self.base.outline,
            "effects": [effect for effect in self.state.effects.values() if effect.outcome != "not_done"],
        }
        return self.brief.pinned.prompts.render(template, answers=answers, rounds=self.state.rounds, **facts)

    def worker(self, name: str, duty: str, submit: AnyTool | None = None) -> loop.Worker:
        """One that must submit, a lead or a reviewer, only looks: no change of theirs would be kept."""
        agent = self.brief.agents[name]
        specs, scratch = self.brief.pinned.catalog.tools, self.facilities.scratch
        declared = [
            Declared(tool, specs[tool], scratch, self.is_rehearsal) for tool in dict.fromkeys(agent.tools)
        ]
        tools: list[AnyTool] = [
            *tools_for("review" if submit else agent.mode),
            *declared,
            *filter(None, [submit]),
        ]
        names = [tool.name for tool in tools]
        system = self.brief.pinned.prompts.render(
            "system", name=name, agent=agent, duty=duty, tools=names, mission=self.brief.mission
        )
        return loop.Worker(name, self.brief.target(name), self.brief.pricing(name), system, tools)

    async def converse(self, worker: loop.Worker, task: Task) -> None:
        if task.finished:
            return
        runs_commands = any(tool.name == "run" for tool in worker.tools)
        async with await self.copy(task.start | task.files, with_setup=runs_commands) as copy:
            desk = TaskDesk(
                task,
                copy,
                self.shell,
                self.purse,
                worker.target.agent.command_timeout,
                protector(self.brief.mission.protect),
            )
            await loop.converse(worker, desk, self.facilities.models)

    async def copy(self, changes: Changes, *, with_setup: bool = True) -> Copy:
        mission, setup = self.brief.mission, None
        if with_setup and mission.workspace.setup:
            if refusal := await self.shell.refusal("setup", "setup", {"commands": mission.workspace.setup}):
                raise Failure("SetupRejected", refusal)
            mount_point = (await self.shell.sandbox()).mount_point
            setup = Setup(self.facilities.setups, self.base, mission.workspace, mount_point, self._run_setup)
        return Copy(self.base, changes, self.facilities.scratch, setup, keeper(mission.artifacts))

    async def _run_setup(self, folder: Path) -> None:
        spec = self.brief.mission.workspace
        env = {key: os.environ[v.env] if isinstance(v, Secret) else v for key, v in spec.setup_env.items()}
        for command in spec.setup:
            elapsed = stopwatch()
            outcome = await self.shell.execute(command, folder, spec.setup_timeout, env=env, network=True)
            output = clip(outcome.output, KEPT_OUTPUT_CHARS)
            self.run.emit(events.SetupRan(command, outcome.exit_code, output, elapsed()))
            if outcome.exit_code != 0:
                raise Failure("SetupFailed", f"`{command}` failed:\n{clip(outcome.output, 1500).strip()}")
