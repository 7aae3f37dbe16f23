"""What a webhook Channel costs: `python -m tests.benchmarks.channels [EVENTS]`.

Scripted runs make four events each. They are sent as the runs go, or all at once by a later pass.
"""

import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.support.forge_server import Answer
from tests.support.project import new_project, spec
from tests.support.receiver import Receiver

REPEATS = 9
EVENTS_PER_RUN = 4


def with_runs(folder, count, channel):
    project, work = new_project(folder), {"agent": "coder", "goal": "Answer.", "budget": {"tokens": 100_000}}
    specs = [
        spec("Provider", "local", type="scripted", script="replies.yaml"),
        spec("Settings", "default", maxRuns=200),
        spec("Agent", "coder", model="local/m", mode="review"),
        *(spec("Mission", f"job-{number}", **work) for number in range(count)),
    ]
    project.commit({"specs/all.yaml": specs, "replies.yaml": "- replies: [{say: Done.}]\n", **channel})
    project.runner("init")
    return project


def measured(project, env):
    """The seconds, the CPU seconds, the pushes and the round trips of one pass."""
    trace, before = project.home / "trace", project.refs()["refs/heads/runner/state"]
    trace.write_text("")
    used, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    project.runner("reconcile", env=env | {"GIT_TRACE": str(trace)}, cold=True)
    seconds, now = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = now.ru_utime + now.ru_stime - used.ru_utime - used.ru_stime
    trips = sum(trace.read_text().count(f"built-in: git {each}-pack") for each in ("upload", "receive"))
    return seconds, cpu, int(project.on_remote("rev-list", "--count", f"{before}..runner/state")), trips


def row(label, seconds, cpu, pushes, trips):
    print(f"| {label} | {seconds:.2f} s | {cpu:.2f} s | {pushes:g} | {trips:g} |", flush=True)


def main(events):
    runs = events // EVENTS_PER_RUN
    with tempfile.TemporaryDirectory() as folder, Receiver() as hook, Receiver() as dead:
        print("| Pass | Time | CPU | Pushes | Round trips |\n|---|--:|--:|--:|--:|")
        plain = with_runs(Path(folder, "plain"), runs, {})
        row(f"{runs:,} runs, with no channel", *measured(plain, {}))
        live = with_runs(Path(folder, "live"), runs, hook.channel(events="*"))
        row(f"The same, sending {events:,} events", *measured(live, hook.env))
        later = with_runs(Path(folder, "later"), runs, hook.channel("later", events="*"))
        later.runner("reconcile", cold=True)  # without the secret
        row(f"Only sending {events:,} events that wait", *measured(later, hook.env))
        assert len(hook.heard()) == len(hook.heard("later")) == runs * EVENTS_PER_RUN

        dead.faults.append(lambda request: Answer(503, None, {"Retry-After": "3600"}))
        stuck = with_runs(Path(folder, "stuck"), runs, dead.channel(events="*"))
        stuck.runner("reconcile", env=hook.env, cold=True)
        idle = {"no channel": plain, "a channel": live, f"{events:,} events in back-off": stuck}
        for cache in ("Idle", "Idle with no cache"):
            figures = {label: [] for label in idle}
            # In turns, so that a busy machine slows all alike.
            for label, project in [*idle.items()] * REPEATS:
                if "no cache" in cache:
                    project.lose_cache()
                figures[label].append(measured(project, hook.env))
            for label, each in figures.items():
                row(f"{cache}, {label}", *map(statistics.median, zip(*each, strict=True)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
