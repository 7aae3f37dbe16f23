"""Measures what one branch of a real Gitea takes, and what a run costs, and prints Markdown.

Run it as `python -m tests.benchmarks.pushes`.
"""

import argparse
import asyncio
import itertools
import json
import os
import platform
import pydoc_data.topics
import random
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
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
from tests.benchmarks.trial import Failed, bytes_in
from tests.crashes.outside import Ledger, mission_of
from tests.support.gitea import GiteaRepository, gitea
from tests.support.model_server import ModelServer, call, say
from tests.support.project import crew, mission, spec
from tests.support.relaying import relay_settings, relaying

RUNS_IN_HAND = 8  # the default maxRuns
JOURNAL_BYTES = 4000
WORKERS, WORKERS_RUNS, CALLS, REPLY_WORDS = 4, 25, 10, 150
RUNS_A_DAY = 100_000
WAYS = DIRECT, RELAYED = "Direct", "Through a relay"


def write(seconds):
    """One process. Each of its runs commits again as soon as the last commit is back."""
    latencies, faults = [], []

    async def keep_committing(store, run, until):
        summary, had = layout.summary(run), None
        while (started := time.monotonic()) < until:
            content = f"{run} {started}".encode()
            files = {summary: content, layout.active(run): content}
            files[f"{layout.journal(run)}/1.jsonl"] = random.randbytes(JOURNAL_BYTES // 2).hex().encode()
            try:
                await store.commit(Transaction(run, {summary: had}, files))
            except Refused as refusal:
                faults.append(refusal.cause)
                return
            had = store.link.repository.blob_id(content)
            latencies.append(time.monotonic() - started)

    async def race(store):
        until, runs = time.monotonic() + seconds, (f"run-{os.getpid()}-{n}" for n in range(RUNS_IN_HAND))
        await asyncio.gather(*(keep_committing(store, run, until) for run in runs))

    with Site(Path.cwd()) as site:
        (observer := Observer(site)).observe()
        if observer.relay:
            observer.relay.notice = faults.append
        print("ready", flush=True)
        input()
        asyncio.run(race(observer.store))
    print(json.dumps({"latencies": latencies, "faults": faults}))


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
def fleet(folder, size, has_relay, milliseconds=0, files=None, **fields):
    """The repository, a clone for each process, and the relay's process."""
    hosted, (settings, secret) = repository(folder), relay_settings(**fields)
    first = hosted.machine("owner")
    settings = settings if has_relay else spec("Settings", "default", **fields)
    first.commit({"specs/settings.yaml": settings} | (files or {}))
    first.runner("init")
    machines = [hosted.machine("owner") for _ in range(size)]
    near, far = (f":{port_of_gitea(each)}/" for each in (0, milliseconds))
    for machine in [first, *machines]:
        machine.env |= secret
        machine.git("remote", "set-url", "origin", hosted.url_for("owner").replace(near, far))
    with ExitStack() as stack:
        yield hosted, machines, has_relay and stack.enter_context(relaying(first, cold=True))


def saturate(folder, has_relay, size, milliseconds, seconds):
    command = [sys.executable, "-m", "tests.benchmarks.pushes", "--write", f"--seconds={seconds}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    root = {"PYTHONPATH": str(Path(__file__).parents[2])}
    with fleet(folder, size, has_relay, milliseconds) as (hosted, machines, _):
        writers = [
            subprocess.Popen(command, cwd=each.path, env=each.env | root, **pipes) for each in machines
        ]
        assert all(each.stdout.readline() == "ready\n" for each in writers)
        before, started = pushes(hosted), time.monotonic()
        for writer in writers:
            print(file=writer.stdin, flush=True)
        results = [json.loads(each.communicate()[0]) for each in writers]
        took, landed = time.monotonic() - started, pushes(hosted) - before
    if faults := [fault for each in results for fault in each["faults"]]:
        raise Failed(faults[0])
    waits = [latency for each in results for latency in each["latencies"]]
    case = f"{size} process{'es' * (size > 1)}" + (f", {milliseconds} ms away" if milliseconds else "")
    return {
        f"{case}: pushes, and transactions, a second": f"{landed / took:.1f}, {len(waits) / took:.0f}",
        f"{case}: median and longest wait": f"{median(waits):.1f} s, {max(waits):.1f} s",
    }


@cache
def prose():
    return " ".join(pydoc_data.topics.topics.values()).split()


def words():
    """Drawn from real text, so that no two runs are stored as one."""
    return " ".join(random.choices(prose(), k=REPLY_WORDS))


def respond(request):
    if request.step == CALLS - 1:
        return say(words())
    if request.step == CALLS - 2:
        return call("deploy", ticket=mission_of(request))
    return say(words()) + call("read", path=f"notes/{request.step}.txt")


def cpu_seconds(pid):
    """With the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def work(folder, runs):
    """Whole missions. It counts only if each made its calls and its effect once, and the history holds."""
    folder.mkdir()
    ledger, names = Ledger(folder / "ledger"), [f"job{number:05}" for number in range(runs)]
    with ExitStack() as stack:
        server = stack.enter_context(ModelServer(respond))
        specs = [*crew(server, agent={"tools": ["deploy"]}), ledger.tool("deploy", approval="never")]
        specs += [each for name in names for each in mission(name).values()]
        files = {f"notes/{step}.txt": words() for step in range(CALLS)} | {"specs/all.yaml": specs}
        hosted, machines, relay = stack.enter_context(
            fleet(folder, WORKERS, has_relay=True, files=files, maxRuns=WORKERS_RUNS)
        )

        def meters():
            return {
                "seconds": time.monotonic(),
                "runners": sum(os.times()[2:4]),
                "relay": cpu_seconds(relay.pid),
                "gitea": cpu_seconds(gitea().process.pid),
                "pushes": pushes(hosted),
                "bytes": bytes_in(hosted.path / "objects"),
            }

        before, packed = meters(), packed_bytes(hosted, folder / "before")
        with ThreadPoolExecutor(WORKERS) as pool:
            told = "".join(pool.map(lambda machine: machine.runner("reconcile", cold=True).stderr, machines))
        each = {name: (value - before[name]) / runs for name, value in meters().items()}
    if (sorted(ledger.tickets()), len(server.requests)) != (names, runs * CALLS):
        raise Failed(f"{runs} runs made {len(ledger.tickets())} effects and {len(server.requests)} calls.")
    if "does without" in told:
        raise Failed("A runner did without the relay.")
    machines[0].runner("verify", cold=True)
    packed = (packed_bytes(hosted, folder / "after") - packed) / runs
    messages = hosted.git("log", "--format=%B", "runner/state")
    transactions = len(re.findall(r"^job\d+-1: .*\)$", messages, re.MULTILINE)) / runs
    cpu = [each[name] for name in ("runners", "relay", "gitea")]
    stored = each["bytes"], packed
    return {
        f"{runs} missions: runs a day at that pace": f"{round(86_400 / each['seconds'], -3):,.0f}",
        "A run: transactions, and pushes": f"{transactions:.1f}, {each['pushes']:.2f}",
        "A run: CPU of runners, relay and Gitea": ", ".join(f"{1000 * part:.0f} ms" for part in cpu),
        "A run: stored as pushed, and repacked": ", ".join(f"{size / 1e3:.0f} KB" for size in stored),
        f"{RUNS_A_DAY:,} a day: cores kept busy": f"{sum(cpu) * RUNS_A_DAY / 86_400:.2f}",
        f"{RUNS_A_DAY:,} a day: growth, repacked": f"{packed * RUNS_A_DAY / 1e9:.1f} GB",
    }


def packed_bytes(hosted, copy):
    copy.mkdir()
    shutil.copytree(hosted.path, copy, dirs_exist_ok=True, ignore=shutil.ignore_patterns("hooks"))
    subprocess.run(["git", "--git-dir", copy, "repack", "-adfq"], check=True)
    return bytes_in(copy / "objects")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=6, help="of each case of writers (default: 6)")
    parser.add_argument("--processes", type=int, default=8, help="that write at once (default: 8)")
    parser.add_argument("--missions", type=int, default=200, help="(default: 200)")
    parser.add_argument("--write", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        write(options.seconds)
        return
    cases = [(1, 0), (options.processes, 0), (options.processes, 100)]
    rows = {}

    def note(way, figures):
        for name, figure in figures.items():
            rows.setdefault(name, {"": name} | dict.fromkeys(WAYS, ""))[way] = figure
            print(f"{way}, {name}: {figure}", file=sys.stderr)

    with tempfile.TemporaryDirectory() as scratch:
        note(RELAYED, work(Path(scratch, "missions"), options.missions))
        for number, (case, way) in enumerate(itertools.product(cases if options.seconds else (), WAYS)):
            note(way, saturate(Path(scratch, f"case-{number}"), way == RELAYED, *case, options.seconds))
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores.\n")
    print(table("One branch on Gitea", list(rows.values())))


if __name__ == "__main__":
    try:
        main()
    except Failed as failure:
        sys.exit(str(failure))
