"""The work that every contestant is given. The server scripts it and the harness checks it."""

import sysconfig
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.benchmarks.wires import WIRES

INSTRUCTIONS = "You work on files, one tool call at a time."
NOTE_BYTES = 2048


@dataclass(frozen=True)
class Workload:
    title: str
    tool: str
    agents: int
    steps: int
    latency_seconds: float = 0
    wire: str = "chat"

    @property
    def jobs(self):
        return [f"job-{number:03}" for number in range(self.agents)]

    @property
    def requests(self):
        return self.agents * (self.steps + 1)  # the last reply of each agent calls no tool

    def arguments(self, job, step):
        if self.tool == "read":
            return {"path": note_path(step)}
        return {"path": f"out/{job}/{step:03}.txt", "content": f"Step {step} of {job} is done.\n"}

    def inputs(self):
        """The files that are there at the start."""
        return {note_path(step): note(step) for step in range(self.steps) if self.tool == "read"}

    def outputs(self, job):
        """The files that a job must leave."""
        calls = (self.arguments(job, step) for step in range(self.steps) if self.tool == "write")
        return {call["path"]: call["content"] for call in calls}


WORKLOADS = {
    **{
        name: Workload(f"1 agent, 200 `write` steps, {wire.title}", "write", agents=1, steps=200, wire=name)
        for name, wire in WIRES.items()
    },
    **{f"warm-up-{name}": Workload("Warm-up", "write", agents=1, steps=1, wire=name) for name in WIRES},
    "long": Workload("1 agent, 1,010 `write` steps", "write", agents=1, steps=1010),
    "cold": Workload("1 agent, 1 `write` step", "write", agents=1, steps=1),
    "agents": Workload("200 agents, 10 `write` steps each, 200 ms a call", "write", 200, 10, 0.2),
    "storage": Workload("1 agent, 200 `read` steps with distinct 2 KB results", "read", agents=1, steps=200),
}


def goal(job):
    return f"Carry out {job}."


def note_path(step):
    return f"notes/{step:03}.txt"


def note_ending(step):
    return f"End of note {step:03}."


def note(step):
    ending = f"\n{note_ending(step)}\n"
    return _real_text()[step * NOTE_BYTES :][: NOTE_BYTES - len(ending)] + ending


@cache
def _real_text():
    """Code and prose from the standard library, which compresses as a real project does."""
    library = Path(sysconfig.get_path("stdlib"))
    modules = ("argparse", "difflib", "inspect", "tarfile", "typing")
    return "".join((library / f"{module}.py").read_text("ascii", "ignore") for module in modules)
