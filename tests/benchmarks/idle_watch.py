"""What `reconcile --watch` costs while it idles, and what half an hour of runs leaves behind. Linux only.

python -m tests.benchmarks.idle_watch [idle|soak] [--seconds N] [--minutes N]
"""

import argparse
import os
import signal
import ssl
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.clocks import Clock
from tests.support.git_servers import https_server
from tests.support.model_server import ModelServer, call
from tests.support.models import in_order, writes
from tests.support.project import crew, mission, new_project, spec, until
from tests.support.receiver import Receiver

SETTLING_SECONDS = 5
ROWS = 6
PAUSE_SECONDS = 1


class Watched:
    def __init__(self, pid, log):
        self._proc, self._log = Path(f"/proc/{pid}"), log

    def says(self, words):
        try:
            until(lambda: words in self._log.read_text())
        except AssertionError:
            raise SystemExit(f"No {words!r} after:\n{self._log.read_text()[-3000:]}") from None

    def cpu_seconds(self):
        """With the children that have ended, which git's have."""
        ticks = (self._proc / "stat").read_text().rpartition(")")[2].split()[11:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def memory(self):
        pages = int((self._proc / "statm").read_text().split()[1])
        return f"{pages * os.sysconf('SC_PAGESIZE') / 2**20:.1f} MiB"

    def count(self, folder):
        return len(list((self._proc / folder).iterdir()))

    def children(self):
        found = []
        for file in self._proc.glob("task/*/children"):
            with suppress(OSError):
                found += file.read_text().split()
        return len(found)


@contextmanager
def watching(machine):
    log = machine.home / "log"
    with (
        log.open("w") as file,
        machine.start("reconcile", "--watch", stdout=file, stderr=file, cold=True) as process,
    ):
        try:
            watched = Watched(process.pid, log)
            watched.says("Waiting for")
            yield watched
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0 and "error" not in log.read_text(), log.read_text()


def prepared(folder, model, specs=10):
    project = new_project(folder)
    agents = {f"specs/a{n}.yaml": spec("Agent", f"a{n}", model="local/m") for n in range(specs - 6)}
    project.commit({"specs/crew.yaml": crew(model), **agents, **mission()})
    project.runner("init")
    return project


def idle(folder, model, seconds):
    """Each has done one run first, so that it has loaded an SDK."""

    def measure(name, project, passes_every=None):
        clock = Clock(project) if passes_every else None
        with watching(project) as watched:
            time.sleep(SETTLING_SECONDS)
            before, memory = watched.cpu_seconds(), watched.memory()
            for _ in range(round(seconds / (passes_every or seconds))):
                if clock:
                    clock.advance(hours=1)
                time.sleep(passes_every or seconds)
            share = (watched.cpu_seconds() - before) / seconds
            return row(name, f"{share:.2%}", memory, watched.memory())

    secure = prepared(folder / "https", model)
    with https_server(folder / "https") as server, ThreadPoolExecutor(4) as pool:
        # Reading the system's certificates is much of what a connection costs.
        bundle = folder / "bundle.pem"
        trusted = (ssl.get_default_verify_paths().cafile, server.certificate)
        bundle.write_text("".join(Path(file).read_text() for file in trusted))
        secure.env["GIT_SSL_CAINFO"] = str(bundle)
        secure.git("remote", "set-url", "origin", f"{server.url_with_login}/remote.git")
        cases = [
            ("A remote on the same disk", prepared(folder / "local", model)),
            ("A remote over HTTPS", secure),
            ("A pass each minute, 10 specs", prepared(folder / "few", model), 60),
            ("A pass each minute, 1,000 specs", prepared(folder / "many", model, 1000), 60),
        ]
        print(row("", "Share of a core", "Memory before", "After"))
        print(*pool.map(lambda case: measure(*case), cases), sep="\n")


def soak(folder, minutes):
    """Each commit starts a run with a command, an effect, a check, a result branch and a webhook."""

    def steps(request):
        work = call("write", path="f.txt", content="0"), call("run", command="true"), call("stamp", run=runs)
        return in_order(*work)(request)

    takes = {"type": "object", "properties": {"run": {"type": "integer"}}}
    stamp = spec("Tool", "stamp", description="Stamp.", parameters=takes, command=["true"], approval="never")
    with ModelServer(steps) as model, Receiver() as hook:
        project, runs = new_project(folder), 0
        # As a forge does. The remote's side of a push counts as the watch's, and loose objects slow it.
        for upkeep in ("receive.autogc", "maintenance.auto"):
            project.on_remote("config", upkeep, "true")
        project.env |= hook.env | {"TMPDIR": tempfile.mkdtemp(dir=folder)}
        specs = {"specs/crew.yaml": [stamp, *crew(model, agent={"tools": ["stamp"]})]}
        project.commit(specs | hook.channel(events="*"))
        project.runner("init")
        print(row("Minutes", "Runs", "Memory", "Files", "Threads", "Children", "Disk a run", "CPU a run"))
        with watching(project) as watched:
            started, disk = time.monotonic(), 0
            for until_minute in (minutes * (part + 1) / ROWS for part in range(ROWS)):
                first, cpu = runs, watched.cpu_seconds()
                while time.monotonic() < started + 60 * until_minute:
                    runs += 1
                    project.commit(mission(rerun=runs, checks=["true"]))
                    watched.says(f"job-{runs}: Succeeded")
                    time.sleep(PAUSE_SECONDS)
                time.sleep(SETTLING_SECONDS)
                cpu, before = watched.cpu_seconds() - cpu, disk
                disk = size_of(project.cache) + size_of(Path(project.env["TMPDIR"]))
                counts = watched.count("fd"), watched.count("task"), watched.children()
                each = f"{(disk - before) / (runs - first) / 1000:.0f} KB", f"{cpu / (runs - first):.2f} s"
                print(row(f"{until_minute:g}", runs, watched.memory(), *counts, *each), flush=True)
        assert hook.heard().count("run.succeeded") == runs
        project.runner("verify", cold=True)


def size_of(folder):
    size = 0
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):  # git repacks in the background
            size += file.stat().st_size if file.is_file() else 0
    return size


def row(*cells):
    return f"| {' | '.join(map(str, cells))} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["idle", "soak"])
    parser.add_argument("--seconds", type=int, default=180)
    parser.add_argument("--minutes", type=float, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, ModelServer(writes()) as model:
        if options.part != "soak":
            idle(Path(temporary, "idle"), model, options.seconds)
        if options.part != "idle":
            soak(Path(temporary, "soak"), options.minutes)
