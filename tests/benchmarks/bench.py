"""Measures every speed target, and prints Markdown.

The runner and its peers are whole processes, against one model server on loopback.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager, nullcontext
from http.client import HTTPConnection
from pathlib import Path

from tests.benchmarks import targets
from tests.benchmarks.ours import Runner
from tests.benchmarks.peer import Peer, install_peers
from tests.benchmarks.report import Entry, table, workload_table
from tests.benchmarks.startup import startup_table
from tests.benchmarks.trial import Failed, Trial
from tests.benchmarks.wires import WIRES
from tests.benchmarks.workloads import WORKLOADS

PEERS = {
    "dbos": Peer("with_dbos.py", "dbos"),
    "langgraph": Peer("with_langgraph.py", "langgraph"),
    "agents-sdk": Peer("with_agents_sdk.py", "openai-agents", wires=("chat", "responses")),
}
FLOORS = {
    "bare": Peer("bare.py", "openai", durable=False),
    "floor": Peer("floor.py", "openai", durable=False, wires=("chat",)),
}
CONTESTANTS = {"runner": Runner(), **PEERS, **FLOORS}
OWN = {"history": targets.flatness, "trips": targets.round_trips, "sandbox": targets.sandboxed}
CHOICES = [*WIRES, "long", "agents", "cold", "storage", "startup", *OWN]


class Bench:
    def __init__(self, address, scratch):
        self.address = address
        self.scratch = scratch
        self.warm = set()

    def trial(self, label):
        return Trial(Path(tempfile.mkdtemp(prefix=f"{label}-", dir=self.scratch)).resolve())

    def attempt(self, name, work):
        """One measurement, which counts only if all the work was done."""
        contestant, workload, trial = CONTESTANTS[name], WORKLOADS[work], self.trial(f"{work}-{name}")
        cost, stored = contestant.perform(trial, workload, f"{self.address}/{work}")
        tally, step_seconds = self.take_tally()
        if tally != {"requests": workload.requests}:
            raise Failed(f"{name} should make {workload.requests} requests, but the server counted {tally}.")
        for job in workload.jobs:
            if (expected := workload.outputs(job)) and contestant.outputs(trial, job) != expected:
                raise Failed(f"{name} did not leave the files of {job}.")
        print(f"{work}, {name}: {cost.seconds:.2f} s", file=sys.stderr)
        return cost, stored, step_seconds

    def compare(self, names, work, repeats):
        workload = WORKLOADS[work]
        names = [name for name in names if workload.wire in CONTESTANTS[name].wires]
        for name in names:  # compiles bytecode, and shows a broken contestant early
            if (warm_up := (name, f"warm-up-{workload.wire}")) not in self.warm:
                self.attempt(*warm_up)
                self.warm.add(warm_up)
        entries = [Entry(name, CONTESTANTS[name].version(), is_peer=name in PEERS) for name in names]
        for entry in entries * repeats:  # in turns, so that a noisy minute is shared
            cost, stored, steps = self.attempt(entry.name, work)
            entry.costs.append(cost)
            entry.stored.append(stored)
            entry.steps.append(steps)
        print(workload_table(workload, entries), flush=True)
        return entries

    def take_tally(self):
        with closing(HTTPConnection(self.address.removeprefix("http://"))) as connection:
            connection.request("POST", "/tally")
            return json.load(connection.getresponse())


@contextmanager
def model_server():
    command = [sys.executable, "-m", "tests.benchmarks.server"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="runs of each measurement (default: 3)")
    parser.add_argument("--workloads", nargs="+", choices=CHOICES, default=CHOICES)
    parser.add_argument("--contestants", nargs="+", choices=CONTESTANTS, default=list(CONTESTANTS))
    parser.add_argument("--keep", action="store_true", help="keep each run's files, state and log")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    return options


def measure(bench, work, names, repeats):
    """Prints the details, and gives the rows for the table of targets."""
    if work in OWN:
        return OWN[work](repeats)
    if work == "startup":
        print(startup_table(bench.trial(work), bench.address, repeats), flush=True)
        return []
    entries = bench.compare(names, work, 1 if work == "long" else repeats)  # a peer takes up to a minute
    return targets.against_peers(work, entries)


def main():
    options = parse_options()
    names, repeats = options.contestants, options.repeats
    if names != ["runner"] and not {*options.workloads} <= {*OWN, "startup"}:
        install_peers()
    folder = nullcontext(tempfile.mkdtemp(prefix="bench-")) if options.keep else tempfile.TemporaryDirectory()
    with folder as scratch, model_server() as address:
        print(f"Working in {scratch}", file=sys.stderr)
        bench = Bench(address, scratch)
        machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
        print(f"{machine}, Python {platform.python_version()}. Repeats: {repeats}.\n")
        rows = [row for work in options.workloads for row in measure(bench, work, names, repeats)]
    if rows:
        print(table("Targets", rows))


if __name__ == "__main__":
    try:
        main()
    except Failed as failure:
        sys.exit(str(failure))
