"""What stored runs add to a command, and an idle pass's round trips: `python -m tests.benchmarks.flat [REPEATS]`."""

import resource
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tests.benchmarks import stored
from tests.benchmarks.distant import distant
from tests.support.project import mission, spec

RUNS = 10_000
COMMANDS = {"idle pass": "reconcile", "status": "status", "approvals": "approvals"}
MISSION = "one small mission"
WORKER = {
    "specs/worker.yaml": [
        spec("Provider", "fake", type="scripted", script="replies.yaml"),
        spec("Agent", "coder", model="fake/m"),
    ],
    "replies.yaml": "- replies: [{call: {write: {path: a.txt, content: a}}}, {say: Done.}]\n",
}


@dataclass(frozen=True)
class Figure:
    """Medians, in seconds."""

    work: str
    start: str  # "warm" or "fresh clone"
    none: float
    stored: float
    with_branches: float  # each stored run still has its result branch

    @property
    def ratio(self):
        return self.stored / self.none

    @property
    def ratio_with_branches(self):
        return self.with_branches / self.none


def processor_time():
    """Of the commands that have ended, with git on both sides."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def settled(folder, runs, *, with_branches=False):
    project = stored.project_from(stored.history(runs), folder)
    if with_branches:
        stored.add_result_branches(project)
    project.commit(WORKER)
    project.runner("reconcile", cold=True)
    return project


def _one_round(project, number, clock):
    def timed(machine, command):
        began = clock()
        machine.runner(command, cold=True)
        return clock() - began

    def afresh(command):
        took = timed(machine := project.another(), command)
        shutil.rmtree(machine.path.parent)
        return took

    for start, run in {"warm": lambda command: timed(project, command), "fresh clone": afresh}.items():
        project.runner("reconcile", cold=True)  # catches up with what the other machine did
        before = project.on_remote("rev-parse", "runner/state")
        yield from ((work, start, run(command)) for work, command in COMMANDS.items())
        assert project.on_remote("rev-parse", "runner/state") == before
        project.commit(mission(name := f"small-{start[:4]}-{number}"))
        yield MISSION, start, run("reconcile")
        assert project.result(f"{name}-1", "a.txt") == "a"


def flatness(repeats=3, runs=RUNS, clock=time.perf_counter):
    """A `Figure` for each work and start. The remote is on the same disk; a fresh clone is shallow, as in CI."""
    with tempfile.TemporaryDirectory() as folder:
        projects = {
            "none": settled(Path(folder, "none"), 0),
            "stored": settled(Path(folder, "stored"), runs),
            "with_branches": settled(Path(folder, "branches"), runs, with_branches=True),
        }
        times = defaultdict(lambda: defaultdict(list))
        for number in range(repeats):
            # In turns, so that a busy machine slows all alike.
            for steps in zip(*(_one_round(each, number, clock) for each in projects.values()), strict=True):
                for name, (work, start, took) in zip(projects, steps, strict=True):
                    times[work, start][name].append(took)
    return [Figure(*key, *map(median, by_project.values())) for key, by_project in times.items()]


def round_trips(runs=RUNS):
    """An idle pass's `connections`, `requests` and `waits` at a remote over HTTPS, by how it starts."""
    figures = {}
    with tempfile.TemporaryDirectory() as folder, distant(Path(folder)) as remote:
        project = settled(Path(folder), runs)
        remote.connect(machine := project.another())
        remote.connect(challenged := project.another(), header=False)
        challenged.runner("reconcile", cold=True)
        starts = {"fresh clone": machine, "warm": machine, "warm, asked for its login": challenged}
        for start, each in starts.items():
            remote.counts.clear()
            each.runner("reconcile", cold=True)
            figures[start] = dict(remote.counts)
    return figures


def main(repeats=3, by="clock"):
    print(f"| Work | Start | None | {RUNS:,} runs | And their branches |\n|---|---|--:|--:|--:|")
    for each in flatness(int(repeats), clock=processor_time if by == "processor" else time.perf_counter):
        print(
            f"| {each.work} | {each.start} | {each.none:.3f} s | {each.stored:.3f} s, {each.ratio:.2f}x "
            f"| {each.with_branches:.3f} s, {each.ratio_with_branches:.2f}x |"
        )
    for start, counts in round_trips().items():
        print(f"Idle pass, {start}: {counts}")


if __name__ == "__main__":
    main(*sys.argv[1:])
