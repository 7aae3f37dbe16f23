"""Races several runners on one remote against one alone, and prints Markdown."""

import argparse
import os
import platform
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from statistics import median

from tests.benchmarks.bench import Bench, model_server
from tests.benchmarks.ours import RUNNER, Runner, make_repository
from tests.benchmarks.report import table
from tests.benchmarks.trial import Failed
from tests.benchmarks.workloads import WORKLOADS

STATE = "refs/heads/runner/state"
COUNTING_GIT = """\
#!/bin/sh
case " $* " in *" push "*":{state} "*) echo >> '{tally}' ;; esac
exec '{git}' "$@"
"""


@dataclass(frozen=True)
class Race:
    seconds: float
    tried: int  # pushes of the state
    landed: int
    calls: int


def race(bench, workload, runners):
    """One measurement, which counts only if all the work was done, and none of it twice."""
    owner = bench.trial("owner")
    remote = make_repository(owner, workload, f"{bench.address}/agents")
    owner.run("git", "rm", "specs/default.yaml")  # for the default maxRuns
    owner.run("git", "commit", "--message", "Use the default settings")
    owner.run("git", "push", "origin", "main")
    owner.run(RUNNER, "init")
    commits_before, tally = commits(owner, remote), owner.folder / "pushes"
    machines = [machine(bench, remote, tally) for _ in range(runners)]

    started = time.perf_counter()
    with ThreadPoolExecutor(runners) as pool:
        list(pool.map(lambda each: each.measure(RUNNER, "reconcile"), machines))
    seconds = time.perf_counter() - started

    # Each call is needed for these files and for the delivery, so an exact total leaves room for no repeat.
    for job in workload.jobs:
        if Runner().outputs(owner, job) != workload.outputs(job):
            raise Failed(f"The files of {job} were not delivered.")
    if (counted := bench.take_tally()[0]) != {"requests": workload.requests}:
        raise Failed(f"The work takes {workload.requests} requests, but the server counted {counted}.")
    print(f"{runners} racing: {seconds:.2f} s", file=sys.stderr)
    return Race(seconds, tally.stat().st_size, commits(owner, remote) - commits_before, counted["requests"])


def machine(bench, remote, tally):
    """A clone with a home and a cache of its own, and a git that counts its pushes."""
    trial = bench.trial("machine")
    trial.run("git", "clone", remote, ".")
    git = trial.folder / "bin" / "git"
    git.parent.mkdir()
    git.write_text(COUNTING_GIT.format(state=STATE, tally=tally, git=shutil.which("git")))
    git.chmod(0o755)
    trial.env |= {"PATH": f"{git.parent}:{trial.env['PATH']}", "RUNNER_CACHE": str(trial.folder / "cache")}
    return trial


def commits(trial, remote):
    return int(trial.run("git", "--git-dir", remote, "rev-list", "--count", STATE).stdout)


def row(runners, races, alone, workload):
    seconds = [each.seconds for each in races]
    return {
        "runners": str(runners),
        "median time": f"{median(seconds):.2f} s",
        "range": f"{min(seconds):.2f} to {max(seconds):.2f} s",
        "speed against one alone": f"{median(each.seconds for each in alone) / median(seconds):.2f}x",
        "pushes tried": f"{median(each.tried for each in races):.0f}",
        "pushes landed": f"{median(each.landed for each in races):.0f}",
        "model calls": f"{max(each.calls for each in races)} made, {workload.requests} needed",
    }


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="runs of each measurement (default: 3)")
    parser.add_argument("--runners", type=int, default=4, help="how many race (default: 4)")
    parser.add_argument("--missions", type=int, default=100, help="each of 10 steps (default: 100)")
    options = parser.parse_args()
    if options.repeats < 1 or options.runners < 2 or not 1 <= options.missions <= 1000:
        parser.error("it takes at least 1 repeat and 2 runners, and 1 to 1000 missions")
    return options


def main():
    options = parse_options()
    workload, races = replace(WORKLOADS["agents"], agents=options.missions), {1: [], options.runners: []}
    with tempfile.TemporaryDirectory() as scratch, model_server() as address:
        bench = Bench(address, scratch)
        bench.attempt("runner", "warm-up")
        for runners in [*races] * options.repeats:  # in turns, so that a noisy minute is shared
            races[runners].append(race(bench, workload, runners))
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores. Repeats: {options.repeats}.\n")
    title = f"{options.missions} missions of {workload.steps} `write` steps, 200 ms a call, default `maxRuns`"
    print(table(title, [row(runners, each, races[1], workload) for runners, each in races.items()]))


if __name__ == "__main__":
    try:
        main()
    except Failed as failure:
        sys.exit(str(failure))
