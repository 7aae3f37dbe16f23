"""An agent's post, and the kit that is put together for it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from runner.mission.job import Job
from runner.models.client import Target
from runner.spec.kinds import Agent
from runner.spec.kinds.agent import Mode, ToolGroup
from runner.spec.seats import Seat
from runner.tools.calls import AnyTool


@dataclass(frozen=True)
class Post:
    job: Job
    seat: Seat
    duty: Literal["plan", "work", "review"]
    submit: AnyTool | None = None  # that it must end with
    subtask: str = ""  # its goal, in a team
    subtask_id: str | None = None

    @property
    def agent(self) -> Agent:
        """On the model that was chosen for its role."""
        chosen = self.job.state.choices.get(self.seat.role) if self.seat.choices else None
        return self.seat.agent.on(chosen) if chosen else self.seat.agent

    @property
    def mode(self) -> Mode:
        """A lead or a reviewer only looks: no change of theirs would be kept."""
        return self.agent.mode if self.duty == "work" else self.duty

    @property
    def groups(self) -> list[ToolGroup]:
        if self.agent.is_outside:
            return []
        return self.agent.groups("review" if self.agent.mode == "review" else self.mode)

    @property
    def topic(self) -> str:
        """What the task is about, to match skills and lessons by."""
        return "\n".join(filter(None, [self.subtask, self.job.goal, self.seat.focus]))

    def target(self, agent: Agent) -> Target:
        job = self.job
        return replace(job.brief.target(agent), read=job.base.source.read, on_text=job.surroundings.on_text)


@dataclass
class Kit:
    tools: list[AnyTool] = field(default_factory=list)
    sections: list[str] = field(default_factory=list)  # of the system prompt
    # Asked only when a task starts, and added to its first prompt.
    notes: list[Callable[[], Awaitable[str]]] = field(default_factory=list)
    # That commands may read, by the variable that tells them where.
    folders: dict[str, Callable[[], Awaitable[Path]]] = field(default_factory=dict)
    skills: list[str] = field(default_factory=list)
    servers: dict[str, str] = field(default_factory=dict)  # "ok", or why its tools are missing
