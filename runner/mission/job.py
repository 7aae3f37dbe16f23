"""Everything that the steps of one run work with."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from runner.agent.stage import Stage
from runner.core.keeper import Keeper
from runner.forge.base import Forge
from runner.git.repository import Entry
from runner.git.tree import Tree
from runner.mission import inputs, steps
from runner.mission.brief import Brief
from runner.models.client import Models
from runner.run import events
from runner.run.budget import Purse
from runner.run.context import Run
from runner.run.ground import MATERIALS
from runner.run.shell import Sandboxes, Shell
from runner.run.state import RunState
from runner.spec.inputs import described
from runner.spec.kinds.git import GIT
from runner.workspace.changes import Changes, matcher
from runner.workspace.scratch import Scratch
from runner.workspace.setup import SetupCache
from runner.workspace.source import Base

if TYPE_CHECKING:
    from runner.mission.kits.kit import Kit, Post

KEPT_OUTPUT_CHARS = 20_000
SHOWN_GIT_REFUSALS = 3

Equip = Callable[["Post", "Kit"], Awaitable[None]]


class Facilities:
    """What all the runs of a process share."""

    def __init__(self, cache: Path, hidden: list[Path], wires: dict[str, str]) -> None:
        self.models = Models(wires)
        self.sandboxes = Sandboxes(cache, hidden)
        self.scratch = Scratch(cache)
        self.setups = SetupCache(cache)
        self.cache = cache
        self.kept = Keeper()

    async def close(self) -> None:
        await self.kept.close()
        await self.models.close()
        self.scratch.close()
        self.setups.prune()


@dataclass(frozen=True)
class Surroundings:
    """What a run can know beyond its own specs and journal."""

    forge: Callable[[], Forge | None]  # of its workspace; may block
    spec_head: Callable[[], tuple[str, str]]  # the spec branch and its tip, as last seen
    notice: Callable[[str], None]
    on_text: Callable[[str], None] | None = None  # is given a reply's text as it comes
    # For a local run, whose own state is private: the repository's, only to read. It may block.
    shared_state: Callable[[], Tree | None] | None = None


@dataclass
class Job:
    run: Run
    brief: Brief
    base: Base  # moves on when the run catches up with its branch
    purse: Purse
    facilities: Facilities
    surroundings: Surroundings
    is_rehearsal: bool = False
    agenda: steps.Agenda = steps.next_steps
    stage: Stage = field(default_factory=Stage)
    kits: Mapping[Equip, Equip] = field(default_factory=dict)  # stand-ins for parts of an agent's kit
    merging: asyncio.Lock = field(default_factory=asyncio.Lock)
    kept: Keeper = field(default_factory=Keeper)  # until the run ends or waits

    @property
    def state(self) -> RunState:
        return self.run.state

    @property
    def goal(self) -> str:
        """A Team's own mission has none but what its caller gave."""
        return self.brief.mission.goal or self.state.started.goal

    @property
    def protect(self) -> list[str]:
        return [*self.brief.mission.protect, *[f"/{MATERIALS}"] * bool(self.state.ground.materials)]

    @property
    def artifacts(self) -> dict[str, Entry]:
        is_artifact = matcher(self.brief.mission.artifacts)
        return {path: entry for path, entry in self.state.files.items() if entry and is_artifact(path)}

    @property
    def changes(self) -> Changes:
        """To deliver. A tracked artifact is among them, or the branch would not be what the checks passed."""
        kept_back = {path for path in self.artifacts if path not in self.base.entries}
        return {
            path: new for path, new in self.base.difference(self.state.files).items() if path not in kept_back
        }

    async def merged_base(self) -> Base:
        """To check out what nobody merged would send git, and its credentials, wherever .gitmodules says."""
        trusted = self.state.ground.merged_base
        return await self.base.source.base(trusted) if trusted else self.base

    def shell(self, base: Base) -> Shell:
        settings, workspace = self.brief.live.catalog.settings, self.brief.mission.workspace
        return Shell(self.run, base, self.facilities.sandboxes, settings, workspace)

    def render(self, template: str, **facts: object) -> str:
        state, mission = self.state, self.brief.mission
        answers = [
            {"question": request.asked.subject["question"], "answer": request.decided.answer}
            for request in state.requests.values()
            if request.asked.type == "question" and not request.asked.step.startswith(inputs.STEP)
            if request.decided and request.decided.answer
        ]
        refusals = [
            request
            for request in state.requests.values()
            if request.asked.type == "action" and request.decided and request.decided.decision == "rejected"
        ]
        # Git's own state shows what was done with it, and its many calls would crowd out the others.
        effects = [each for each in state.effects.values() if each.intent.effect in events.OUTSIDE]
        of_git = [each for each in refusals if each.asked.subject.get("tool") == GIT]
        origin = self.brief.pinned.catalog.origins.get(self.brief.name)
        known = {
            "mission": mission.model_copy(
                update={"goal": self.goal, "inputs": inputs.inputs_of(state, mission)}
            ),
            "item": mission.inputs["item"] if origin and origin.item else None,
            "meanings": described(mission.input_schema),
            "max_rounds": state.retried_round + self.brief.max_rounds,
            "outline": self.base.outline,
            "effects": [effect for effect in effects if effect.outcome != "not_done"],
            "answers": answers,
            "refusals": [each for each in refusals if each not in of_git[:-SHOWN_GIT_REFUSALS]],
            "rounds": state.rounds,
            "event": state.started.event,
            "upstream": state.upstream or {},
            "materials": state.ground.materials,
            "messages": state.mail.messages,
            "answered": state.mail.messages[: state.mail.answered],
            "output": state.output,
            "started_at": state.started_at,
            "key": state.started.key,
        }
        return self.brief.pinned.prompts.render(template, **known | facts)
