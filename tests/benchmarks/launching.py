"""What it costs to run `true`: `python -m tests.benchmarks.launching [ROUNDS]`.

Each takes turns with bare bubblewrap, so that other load falls on both alike.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

from runner.sandbox.command import Command
from tests.benchmarks.trial import Failed
from tests.sandbox.opening import sandbox_named
from tests.support.containers import podman_with_image
from tests.support.model_server import ModelServer, call, say
from tests.support.project import crew, mission, new_project, spec

ROUNDS = 200
BARE = "bwrap --unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc true"


def bare():
    began = time.perf_counter()
    subprocess.run(BARE.split(), check=True)
    return time.perf_counter() - began


def usual(samples):
    """The mean of the middle half, since the journal has only whole milliseconds."""
    return mean(sorted(samples)[len(samples) // 4 : len(samples) - len(samples) // 4])


def of_sandbox(name, rounds=ROUNDS):
    """Seconds for the sandbox alone, and for bare bubblewrap."""

    async def timed(sandbox, folder):
        began = time.perf_counter()
        if (outcome := await sandbox.run(Command("true", folder, 60))).exit_code != 0:
            raise Failed(f"`true` failed under {name}: {outcome.output}")
        return time.perf_counter() - began

    async def in_turns(folder):
        sandbox = sandbox_named(name, folder)
        return [(await timed(sandbox, folder), bare()) for _ in range(rounds)]

    with tempfile.TemporaryDirectory() as folder:
        return [*map(usual, zip(*asyncio.run(in_turns(Path(folder))), strict=True))]


def of_tool(rounds=ROUNDS):
    """The same for an agent's whole `run` call, as its journal has it."""
    bares = []

    def respond(request):
        bares.append(bare())
        return call("run", command=f"true {request.step}") if request.step < rounds else say("Done.")

    with tempfile.TemporaryDirectory() as folder, ModelServer(respond) as server:
        project = new_project(Path(folder))
        specs = [
            *crew(server, agent={"maxSteps": rounds + 10}),
            spec("Settings", "default", sandbox="bubblewrap"),
        ]
        project.commit({"specs/crew.yaml": specs} | mission(budget={"usd": 1000}))
        project.runner("init", cold=True)
        project.runner("reconcile", cold=True)
        lines = project.runner("logs", "job-1", "--json", cold=True).stdout.splitlines()
    calls = [each["data"] for each in map(json.loads, lines) if each["type"] == "tool_finished"]
    if [each["output"] for each in calls] != ["Exit code 0. No output."] * rounds:
        raise Failed(f"The agent should have run `true` {rounds} times.")
    return usual([each["duration_ms"] / 1000 for each in calls]), usual(bares)


def main(rounds):
    def show(name, ours, theirs):
        print(f"{name:26} {ours * 1000:6.1f} ms, bare {theirs * 1000:4.1f} ms: {ours / theirs:.2f}x")

    show("the `run` tool, bubblewrap", *of_tool(rounds))
    for name in "bubblewrap", "landlock", "unconfined":
        show(name, *of_sandbox(name, rounds))
    with podman_with_image() as podman:
        os.environ.update(podman.env)
        show("podman", *of_sandbox("podman", rounds // 10 + 1))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else ROUNDS)
