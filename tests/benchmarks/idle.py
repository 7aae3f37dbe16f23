"""An idle pass over 1,000 specs beside one over 10: `python -m tests.benchmarks.idle [SPECS...]`.

Each spec has a file. Half are missions that have run, a fifth schedules that have fired, and the rest agents.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import yaml

from tests.support.clocks import Clock
from tests.support.project import new_project, spec

REPEATS = 9
GOAL = "Keep the changelog in step with what was merged, and say what you could not find out."


def specs(count, provider="local"):
    yield spec("Provider", provider, type="scripted", script="replies.yaml")
    yield spec("Settings", "default", maxRuns=200)
    for number in range(2, count):
        work = {"agent": "agent-2", "goal": f"{GOAL} ({number})", "budget": {"tokens": 100_000}}
        if number % 10 in (2, 3, 4):
            yield spec("Agent", f"agent-{number}", model=f"{provider}/m", instructions=GOAL, mode="review")
        elif number % 10 in (5, 6):
            yield spec("Schedule", f"yearly-{number}", cron=f"{number % 60} 2 1 7 *", mission=work)
        else:
            yield spec("Mission", f"mission-{number}", **work)


def settled(folder, count):
    project = new_project(folder)
    files = {f"specs/{each['metadata']['name']}.yaml": each for each in specs(count)}
    project.commit(files | {"replies.yaml": "- replies: [{say: Done.}]\n"})
    project.runner("init")
    env = dict(project.env)
    Clock(project).advance(days=-400)
    project.runner("reconcile")
    project.env = env
    project.runner("reconcile")
    return project


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def idle_pass(project, *, keeps_cache):
    if not keeps_cache:
        project.lose_cache()
    before = project.refs()
    took = seconds(lambda: project.runner("reconcile", cold=True))
    assert project.refs() == before
    return took


def parse(project):
    files = sorted(project.path.glob("specs/*.yaml"))
    return seconds(lambda: [list(yaml.load_all(file.read_bytes(), yaml.CSafeLoader)) for file in files])


def main(counts):
    with tempfile.TemporaryDirectory() as folder:
        projects = {count: settled(Path(folder, str(count)), count) for count in counts}
        print("| Specs | One parse | Idle pass | With no cache |\n|--:|--:|--:|--:|")
        # In turns, so that a busy machine slows all alike.
        rounds = [
            {
                count: (parse(each), idle_pass(each, keeps_cache=True), idle_pass(each, keeps_cache=False))
                for count, each in projects.items()
            }
            for _ in range(REPEATS)
        ]
        for count in counts:
            medians = map(statistics.median, zip(*(each[count] for each in rounds), strict=True))
            print(f"| {count:,} | " + " | ".join(f"{each:.3f} s" for each in medians) + " |")


if __name__ == "__main__":
    main([int(each) for each in sys.argv[1:]] or [10, 1000])
