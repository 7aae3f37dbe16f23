"""The gateway against its targets: `python -m tests.benchmarks.gateway [--runs 10000] [PART…]`. Takes wrk."""

import argparse
import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import median

import uvloop

from tests.history import synthetic
from tests.support.project import Machine, new_project, until
from tests.support.replicas import stored_runs, submit_through_a_kill
from tests.support.serving import PRIVATE, Gateway, gateway_specs, secret_of, token
from tests.support.streaming import pages

EMPTY = """
import sys, uvicorn
from fastapi import FastAPI, Response
app, body = FastAPI(), open(sys.argv[2], "rb").read()
@app.get("/")
async def empty(): return Response(body, media_type="application/json")
as_ours = dict(loop="asyncio", access_log=False, log_level="error", server_header=False, proxy_headers=False)
uvicorn.run(app, port=int(sys.argv[1]), **as_ours)
"""
IN_TURN = """
local paths, at = {}, 0
init = function() for line in io.lines("%s") do paths[#paths + 1] = wrk.format("GET", line) end end
request = function() at = at %% #paths + 1; return paths[at] end
"""
BEARER = f"Authorization: Bearer {secret_of('ana')}"
TICKS = os.sysconf("SC_CLK_TCK")


def cpu_of(pid):
    """With the git processes that have ended."""
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15])) / TICKS


def mebibytes(pid, field="VmRSS"):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) >> 10


def started(project, *options):
    """Not forked from a process that has imported everything, whose memory would count."""
    start = project.start
    project.start = lambda *args, **named: start(*args, **named | {"cold": True})
    try:
        return Gateway(project, *options, env={"RUNNER_GATEWAY_KEY": PRIVATE})
    finally:
        del project.start


@contextmanager
def empty_route(folder, body):
    (folder / "body").write_bytes(body)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def is_up():
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    with subprocess.Popen([sys.executable, "-c", EMPTY, str(port), folder / "body"]) as process:
        try:
            until(is_up)
            yield f"http://127.0.0.1:{port}", process.pid
        finally:
            process.terminate()


def rate(folder, url, pid, paths, seconds):
    """Requests a second on the clock, and for each second of the server's CPU."""
    (folder / "paths").write_text("\n".join(paths))
    (folder / "turn.lua").write_text(IN_TURN % (folder / "paths"))
    command = [
        "wrk",
        "-t1",
        "-c32",
        f"-d{seconds}s",
        "--timeout=60s",
        "-H",
        BEARER,
        "-s",
        folder / "turn.lua",
        url,
    ]
    before, said = cpu_of(pid), subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in said and "Socket errors" not in said, said
    count = int(re.search(r"(\d+) requests in", said)[1])
    return count / seconds, count / (cpu_of(pid) - before)


@contextmanager
def moving(project):
    """Another writer adds a finished run twice a second."""
    stop, seed = threading.Event(), time.time_ns() // 10**6
    made = list(synthetic.runs(40, [project.git("rev-parse", "HEAD")], seed=seed, days=0.01))

    def write():
        while made and not stop.wait(0.5):
            synthetic.store(project, [made.pop()])

    (writer := threading.Thread(target=write)).start()
    yield
    stop.set()
    writer.join()


def reads(folder, project, options):
    with started(project) as gateway:
        ana, pid, began = gateway.as_("ana"), gateway.process.pid, time.perf_counter()
        page = ana.get("/v1/runs").content
        print(f"The first page after a start: {time.perf_counter() - began:.1f} s")
        ids = [each["id"] for each in pages(ana, "/v1/runs", limit=200)]
        many = [f"/v1/runs/{run}" for run in ids[:: max(1, len(ids) // options.different)]]
        began, cpu = time.perf_counter(), cpu_of(pid)
        bodies = sorted(uvloop.run(get_all(gateway.url, many)), key=len)
        first, cpu = len(many) / (time.perf_counter() - began), (cpu_of(pid) - cpu) / len(many)
        print(f"The first read of each detail: {first:,.0f} a second, and {cpu * 1000:.1f} ms of CPU")
        detail = bodies[len(bodies) // 2]
        one = [f"/v1/runs/{json.loads(detail)['id']}"]
        cases = [
            ("one run", detail, one),
            (f"{len(many):,} runs", detail, many),
            ("a page", page, ["/v1/runs"]),
        ]
        print("\n| Read | State | Gateway | Empty route | Share | By CPU time |\n|---|---|---|---|---|---|")
        for name, body, paths in cases:
            with empty_route(folder, body) as empty:
                for state, context in ("still", nullcontext), ("moving", moving):
                    rounds = []
                    for _ in range(options.repeats):  # in turns, so that a noisy minute is shared
                        with context(project):
                            ours = rate(folder, gateway.url, pid, paths, options.seconds)
                            rounds.append([*ours, *rate(folder, *empty, ["/"], options.seconds)])
                    ours, our_cpu, bare, bare_cpu = map(median, zip(*rounds, strict=True))
                    shares = f"{ours / bare:.2f} | {our_cpu / bare_cpu:.2f}"
                    print(f"| {name} | {state} | {ours:,.0f}/s | {bare:,.0f}/s | {shares} |", flush=True)
        print(f"\nMemory after all that: {mebibytes(pid)} MiB")


class Connection:
    """As little client as will do, since it shares the cores with the server."""

    @classmethod
    async def to(cls, url):
        self = cls()
        self.host = url.removeprefix("http://")
        self.reader, self.writer = await asyncio.open_connection(*self.host.split(":"), limit=2**22)
        return self

    async def send(self, line, *headers, body=""):
        head = [f"{line} HTTP/1.1", f"Host: {self.host}", BEARER, *headers]
        self.writer.write("\r\n".join([*head, "", body]).encode())
        reply = await self.reader.readuntil(b"\r\n\r\n")
        assert reply[9:11] == b"20", reply
        return reply

    async def ask(self, line, *headers, body=""):
        reply = await self.send(line, *headers, body=body)
        return await self.reader.readexactly(int(re.search(rb"content-length: (\d+)", reply)[1]))

    async def submit(self):
        body = '{"mission": "job1"}'
        headers = "Content-Type: application/json", f"Content-Length: {len(body)}"
        key = f"Idempotency-Key: {os.urandom(8).hex()}"
        return json.loads(await self.ask("POST /v1/runs", *headers, key, body=body))["run"]


async def get_all(url, paths):
    async def get(share):
        connection = await Connection.to(url)
        return [await connection.ask(f"GET {path}") for path in share]

    return [body for each in await asyncio.gather(*(get(paths[at::32]) for at in range(32))) for body in each]


def submissions(folder, project, options):
    def commits():
        return int(project.on_remote("rev-list", "--count", "runner/state"))

    async def timed(gateway, count):
        connections = [await Connection.to(gateway.url) for _ in range(count)]
        await connections[0].ask("GET /v1/runs")  # so that the server has seen the last round
        before, cpu, began = commits(), cpu_of(gateway.process.pid), time.perf_counter()
        assert len(set(await asyncio.gather(*(each.submit() for each in connections)))) == count
        return time.perf_counter() - began, cpu_of(gateway.process.pid) - cpu, commits() - before

    with started(project) as gateway:
        rounds = [
            [uvloop.run(timed(gateway, count)) for count in (1, 1, 200)] for _ in range(options.repeats)
        ]
    _, one, many = ([*map(median, zip(*each, strict=True))] for each in zip(*rounds, strict=True))
    print("\n| Submissions | Time | CPU, with git's | Pushes |\n|---|---|---|---|")
    for name, (seconds, cpu, pushes) in ("1", one), ("200 at once", many):
        print(f"| {name} | {seconds * 1000:.0f} ms | {cpu * 1000:.0f} ms | {pushes:.0f} |")
    print(f"\n200 take {many[0] / one[0]:.1f} times one.")


def streams(folder, project, options):
    async def measure(gateway):
        pid, writer = gateway.process.pid, await Connection.to(gateway.url)
        await writer.ask("GET /v1/runs")
        print(f"\nMemory with no stream: {mebibytes(pid)} MiB")
        live = [await Connection.to(gateway.url) for _ in range(500)]
        await asyncio.gather(*(each.send("GET /v1/events/stream") for each in live))
        delays = []
        for _ in range(5):
            run, began = await (await Connection.to(gateway.url)).submit(), time.perf_counter()
            await asyncio.gather(*(each.reader.readuntil(f'"{run}","seq":2'.encode()) for each in live))
            delays.append(time.perf_counter() - began)
        print(f"With 500 streams: {mebibytes(pid)} MiB. All have a run {median(delays):.2f} s after its 202.")
        for each in live:
            each.writer.close()
        stalled = [await Connection.to(gateway.url) for _ in range(500)]
        for each in stalled:
            await each.send("GET /v1/events/stream?cursor=start")
            each.writer.transport.pause_reading()
        while True:  # until every buffer is full
            before = cpu_of(pid)
            await asyncio.sleep(2)
            if cpu_of(pid) - before < 0.15:
                break
        print(f"With 500 that ask for all history and read none: {mebibytes(pid)} MiB")
        print(f"The peak: {mebibytes(pid, 'VmHWM')} MiB")

    with started(project) as gateway:
        uvloop.run(measure(gateway))


def replicas(folder, project, options):
    before, began = set(stored_runs(project, "job2")), time.perf_counter()
    with started(project.another()) as doomed, started(project.another()) as survivor:
        accepted, lost = submit_through_a_kill(doomed, survivor, options.load, 64, "job2")
    named = [run for runs in accepted.values() for run in runs]
    assert len(named) == options.load and sorted(named) == sorted(set(stored_runs(project, "job2")) - before)
    print(
        f"\n{options.load:,} keys, each sent to two replicas, in {time.perf_counter() - began:.0f} s. "
        f"The kill left {lost:,} requests unanswered, and each key has exactly one run."
    )


PARTS = {each.__name__: each for each in (reads, streams, submissions, replicas)}


def stored(folder, count):
    """Each part has a copy, so that none pays for the runs that another left unfinished."""
    if not (folder / "remote.git").exists():
        synthetic.fill(project := new_project(folder), count)
        project.on_remote("gc", "-q")
    return folder / "remote.git"


def copy_of(remote, folder):
    maker = Machine(folder / "maker", folder / "remote.git")
    maker.git("clone", "-q", "--mirror", str(remote), str(maker.remote), cwd=folder)
    limits = {"requests": 10**9, "writes": 10**9, "streams": 2000, "unfinishedRuns": 10**9}
    (project := maker.another()).commit(gateway_specs(token("ana"), limits=limits))
    return project


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--different", type=int, default=10_000, help="runs whose details are read in turn")
    parser.add_argument("--load", type=int, default=2000, help="submissions while a replica is killed")
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--history", type=Path, help="a folder that keeps the stored runs for next time")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        source = stored((arguments.history or Path(scratch, "history")).resolve(), arguments.runs)
        for part in arguments.parts or PARTS:
            PARTS[part](Path(scratch), copy_of(source, Path(scratch, part)), arguments)
