"""What stored runs add to a command, and an idle pass's round trips.

python -m tests.benchmarks.flat [REPEATS] [processor]
"""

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

RUNS, REPEATS = 10_000, 5
COMMANDS = {"idle pass": "reconcile", "status": "status", "approvals": "approvals"}
MISSION = "one small mission"
CHECK = "git's own check of one push"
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
    start: str  # "warm", "fresh clone", or for the check "on the remote"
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
    yield CHECK, "on the remote", _check_of_a_push(project, clock)


def _check_of_a_push(project, clock):
    """What `git receive-pack` runs before it moves a ref. It walks every folder of the commit before."""
    commit = project.on_remote("commit-tree", "-m", "Next", "-p", "runner/state", "runner/state^{tree}")
    began = clock()
    project.on_remote("rev-list", "--objects", "--quiet", commit, "--not", "--all")
    return clock() - began


def flatness(repeats=REPEATS, runs=RUNS, clock=time.perf_counter):
    """The remote is on the same disk. A fresh clone is shallow and has no cache, as in CI."""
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


def table(figures):
    yield f"| Work | Start | None | {RUNS:,} runs | And their branches |\n|---|---|--:|--:|--:|"
    for each in figures:
        yield (
            f"| {each.work} | {each.start} | {each.none:.3f} s | {each.stored:.3f} s, {each.ratio:.2f}x "
            f"| {each.with_branches:.3f} s, {each.ratio_with_branches:.2f}x |"
        )


def trips_table(figures):
    yield "| Idle pass | Connections | Requests | Waits |\n|---|--:|--:|--:|"
    for start, counts in figures.items():
        yield f"| {start} | {counts['connections']} | {counts['requests']} | {counts['waits']} |"


def main(repeats=REPEATS, by="clock"):
    figures = flatness(int(repeats), clock=processor_time if by == "processor" else time.perf_counter)
    print(*table(figures), "", *trips_table(round_trips()), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
