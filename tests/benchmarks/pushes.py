"""Measures what one branch of a real Gitea takes, with and without a relay, and prints Markdown.

Run it as `python -m tests.benchmarks.pushes`.
"""

import argparse
import asyncio
import itertools
import json
import os
import platform
import random
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from statistics import median

from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.run import layout
from runner.state.store import Refused, Transaction
from tests.benchmarks.distant import Distant
from tests.benchmarks.report import table
from tests.support.gitea import GiteaRepository, gitea
from tests.support.relaying import relay_settings, relaying

RUNS_IN_HAND = 8  # the default maxRuns
JOURNAL_BYTES = 4000


def write(seconds):
    """One process. Each of its runs commits again as soon as the last commit is back."""
    latencies, given_up = [], []

    async def keep_committing(store, run, until):
        summary, had = layout.summary(run), None
        while (started := time.monotonic()) < until:
            content = f"{run} {started}".encode()
            files = {summary: content, layout.active(run): content}
            files[f"{layout.journal(run)}/1.jsonl"] = random.randbytes(JOURNAL_BYTES // 2).hex().encode()
            try:
                await store.commit(Transaction(run, {summary: had}, files))
            except Refused:
                given_up.append(run)
                return
            had = store.link.repository.blob_id(content)
            latencies.append(time.monotonic() - started)

    async def race(store):
        until, runs = time.monotonic() + seconds, (f"run-{os.getpid()}-{n}" for n in range(RUNS_IN_HAND))
        await asyncio.gather(*(keep_committing(store, run, until) for run in runs))

    with Site(Path.cwd()) as site:
        (observer := Observer(site)).observe()
        print("ready", flush=True)
        input()
        asyncio.run(race(observer.store))
    print(json.dumps({"latencies": latencies, "given_up": len(given_up)}))


def repository(folder):
    """With all of Gitea's own hooks, most of which the tests do without."""
    site, name = gitea(), folder.name
    site.api("owner", "POST", "user/repos", name=name, private=True, auto_init=True, default_branch="main")
    return GiteaRepository(site, f"owner/{name}", site.folder / f"repositories/owner/{name}.git", folder)


def pushes(hosted):
    return int(hosted.git("rev-list", "--count", "runner/state"))


@cache
def port_of_gitea(milliseconds):
    """From that far away, there and back."""
    port = int(gitea().url.rpartition(":")[2])
    if not milliseconds:
        return port
    loop, way = asyncio.new_event_loop(), Distant("", milliseconds / 1000)
    proxy = loop.run_until_complete(asyncio.start_server(lambda *near: way.relay(near, port), "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return proxy.sockets[0].getsockname()[1]


@contextmanager
def fleet(folder, size, has_relay, milliseconds):
    hosted, (settings, secret) = repository(folder), relay_settings()
    first = hosted.machine("owner")
    first.commit({"specs/settings.yaml": settings} if has_relay else {"specs/.keep": ""})
    first.runner("init")
    machines = [hosted.machine("owner") for _ in range(size)]
    for machine in [first, *machines]:
        machine.env |= secret
        near, far = (f":{port_of_gitea(each)}/" for each in (0, milliseconds))
        machine.git(
            "remote", "set-url", "origin", machine.git("remote", "get-url", "origin").replace(near, far)
        )
    with ExitStack() as stack:
        if has_relay:
            stack.enter_context(relaying(first, cold=True))
        yield hosted, machines


def measure(folder, size, has_relay, milliseconds, seconds):
    command = [sys.executable, "-m", "tests.benchmarks.pushes", "--write", f"--seconds={seconds}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    root = {"PYTHONPATH": str(Path(__file__).parents[2])}
    with fleet(folder, size, has_relay, milliseconds) as (hosted, machines):
        writers = [
            subprocess.Popen(command, cwd=each.path, env=each.env | root, **pipes) for each in machines
        ]
        assert all(each.stdout.readline() == "ready\n" for each in writers)
        before, started = pushes(hosted), time.monotonic()
        for writer in writers:
            print(file=writer.stdin, flush=True)
        results = [json.loads(each.communicate()[0]) for each in writers]
        took, landed = time.monotonic() - started, pushes(hosted) - before
    counts = [len(each["latencies"]) for each in results]
    latencies = [latency for each in results for latency in each["latencies"]]
    row = {
        "distance": f"{milliseconds} ms",
        "way": "relay" if has_relay else "direct",
        "processes": str(size),
        "pushes a second": f"{landed / took:.1f}",
        "transactions a second": f"{len(latencies) / took:.0f}",
        "median wait": f"{median(latencies):.2f} s",
        "longest wait": f"{max(latencies):.1f} s",
        "transactions of one process": f"{min(counts)} to {max(counts)}",
        "given up": str(sum(each["given_up"] for each in results)),
    }
    print(*row.values(), sep=" | ", file=sys.stderr)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="of each row (default: 20)")
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 2, 4, 8])
    parser.add_argument("--milliseconds", type=int, nargs="+", default=[0, 100])
    parser.add_argument("--ways", nargs="+", choices=["direct", "relay"], default=["direct", "relay"])
    parser.add_argument("--write", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        write(options.seconds)
        return
    with tempfile.TemporaryDirectory() as scratch:
        rows = [
            measure(Path(scratch, f"{way}-{size}-{far}"), size, way == "relay", far, options.seconds)
            for far, way, size in itertools.product(options.milliseconds, options.ways, options.processes)
        ]
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores.\n")
    print(table(f"One branch on Gitea, {RUNS_IN_HAND} runs in each process", rows))


if __name__ == "__main__":
    main()
