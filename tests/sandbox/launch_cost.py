"""Prints the median cost of running `true`: python tests/sandbox/launch_cost.py"""

import asyncio
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from runner.sandbox.choice import choose
from runner.sandbox.command import Command

BARE = "bwrap --unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc true"


async def bare_bubblewrap(_):
    subprocess.run(BARE.split(), check=True)


async def main(folder):
    runs = {"bare bubblewrap": bare_bubblewrap}
    runs |= {name: choose(name, [], []).run for name in ("bubblewrap", "landlock", "unconfined")}
    seconds = {name: [] for name in runs}
    for _ in range(200):
        for name, run in runs.items():  # in turns, so that other load falls on all alike
            start = time.perf_counter()
            await run(Command("true", folder, 10))
            seconds[name].append(time.perf_counter() - start)
    for name, samples in seconds.items():
        print(f"{name:16} {statistics.median(samples) * 1000:5.1f} ms")


with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(main(Path(scratch)))
