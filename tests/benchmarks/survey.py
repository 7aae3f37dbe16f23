"""Every command and route, small and large, near and far, with the worst gap to the floor first.

python -m tests.benchmarks.survey [--sizes small large] [--places near far] [--parts commands routes services]
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
import time
import traceback
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from threading import Timer
from uuid import uuid4

import pytest
import typer

from runner import cli
from tests.benchmarks.distant import distant
from tests.benchmarks.flat import processor_time
from tests.benchmarks.gateway import cpu_of, started
from tests.benchmarks.surveying import commands, repositories, routes, services
from tests.support.project import PATIENCE_SECONDS, RUNNER

PLACES = {"near": 0, "far": 0.1}  # seconds to the remote and back; the near one is on the same disk
# Each has steps for ANYWHERE, and for NEARBY those to which the remote's distance adds little or nothing.
PARTS = {"commands": commands, "routes": routes, "services": services}
ROUTE = r"/v1/(?!missions/[^{]+/runs)"  # the document repeats that one for each published mission
LIBRARIES = "import asyncio, git, typer, yaml; from pydantic import BaseModel"


def command_names(command=None, words=()):
    command = command or typer.main.get_command(cli.load())
    if not hasattr(command, "commands"):
        return [" ".join(words)]
    return [name for word, each in command.commands.items() for name in command_names(each, (*words, word))]


class Survey:
    def __init__(self, by_processor):
        self.times, self.requests = defaultdict(dict), {}  # by the name of the work
        self.floors, self.failures = {}, []
        self._by_processor, self._commands, self._routes = by_processor, command_names(), set()

    @contextmanager
    def _timing(self, name, processor):
        clock = processor if self._by_processor else time.perf_counter
        self._remote.counts.clear()
        began = clock()
        yield
        if name:
            self.times[name][self._column] = clock() - began
            self.requests[name] = self._remote.counts["requests"]
            print(f"{name}: {self.times[name][self._column]:.3f} s, {self.requests[name]}", file=sys.stderr)

    def command(self, line, name=None, exits=0, parsed=False, typed="", ready=None, env=None, cwd=None):
        """One that goes on for ever is timed until it says `ready`."""
        words, project = shlex.split(line) if isinstance(line, str) else line, self._project
        name = name or (" ".join(words[:2]) if " ".join(words[:2]) in self._commands else words[0])
        options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options |= {"cwd": cwd or project.path, "env": project.env | (env or {}), "text": True}
        with self._timing(name, processor_time), subprocess.Popen([RUNNER, *words], **options) as process:
            (patience := Timer(PATIENCE_SECONDS, process.kill)).start()
            try:
                if ready:
                    assert any(ready in said for said in process.stderr), line
                    return None
                stdout, stderr = process.communicate(typed)
                assert exits in (None, process.returncode) and "Traceback" not in stderr, (
                    line,
                    stdout,
                    stderr,
                )
            finally:
                patience.cancel()
                process.kill()
        return json.loads(stdout) if parsed else stdout

    @contextmanager
    def serving(self, *options, name=""):
        """Gives the paths of the gateway's OpenAPI document."""
        with self._timing(name, time.perf_counter):
            self._gateway = started(self._project, *options)
        with self._gateway:
            paths = self._gateway.as_("root").get("/openapi.json").json()["paths"]
            paths = {path: methods for path, methods in paths.items() if re.match(ROUTE, path)}
            self._routes |= {f"{each.upper()} {path}" for path in paths for each in paths[path]}
            yield paths

    def route(self, route, places=None, name=None, **options):
        """Of a stream of events, only the first bytes are awaited."""
        method, path = route.format_map(places or {}).split()
        headers = {"Idempotency-Key": uuid4().hex}
        with (
            self._timing(route if name is None else name, lambda: cpu_of(self._gateway.process.pid)),
            self._gateway.as_("root").stream(method, path, headers=headers, **options) as reply,
        ):
            body = next(reply.iter_bytes()) if path.endswith("/stream") else reply.read()
            assert reply.is_success, (route, body)
        return json.loads(body) if reply.headers["Content-Type"] == "application/json" else body

    def of_size(self, size, folder, places, parts):
        project = self._project = repositories.project_of(size, folder)
        with distant(folder) as self._remote:
            self._column = size, places[0]
            self.command("status", "status, from a fresh clone")
            self.command("plan", "plan, from a fresh clone")
            self.command("costs", "costs, from a fresh clone")
            for place in places:
                self._column = size, place
                if place == "far":
                    self._remote.connect(project, keeping_cache=True)
                self.floors[place] = self._seconds("git", "ls-remote", "--heads", "origin", "main")
                for part in map(PARTS.get, parts):
                    for step in (*part.ANYWHERE, *(part.NEARBY if place == "near" else ())):
                        self._take(step, place)
            self.floors["start"] = self._seconds(sys.executable, "-c", LIBRARIES)

    def _take(self, step, place):
        """One that fails, or lacks a program, does not cost the others' figures."""
        try:
            step(self, self._project, place)
        except (Exception, pytest.skip.Exception) as error:
            traceback.print_exc()
            self.failures.append(f"{step.__name__}, {', '.join(self._column)}: {error!r:.200}")

    def _seconds(self, *command):
        def once():
            began = time.perf_counter()
            subprocess.run(command, cwd=self._project.path, env=self._project.env, capture_output=True)
            return time.perf_counter() - began

        return median(once() for _ in range(3))

    def gap(self, name):
        """The floor of a command is to import the libraries, and of all that asks the remote, to ask once."""
        (_, place), seconds = max(self.times[name].items(), key=lambda each: each[1])
        start = 0 if " /" in name else self.floors["start"]
        return seconds - start - self.floors[place] * bool(self.requests.get(name))

    def table(self):
        columns = list(dict.fromkeys(column for each in self.times.values() for column in each))
        yield "| Work | " + " | ".join(map(", ".join, columns)) + " | Requests | Gap |"
        yield "|---|" + "--:|" * (len(columns) + 2)
        for name in sorted(self.times, key=self.gap, reverse=True):
            times = (f"{self.times[name][each]:.3f}" if each in self.times[name] else "" for each in columns)
            yield f"| `{name}` | {' | '.join(times)} | {self.requests.get(name, '')} | {self.gap(name):.2f} |"
        yield "\nFloors, in seconds: " + ", ".join(f"{name} {each:.3f}" for name, each in self.floors.items())
        surveyed = {re.sub(",.*| RUN", "", name) for name in self.times}
        if missing := {*self._commands, *self._routes} - surveyed:
            yield f"Not surveyed: {', '.join(sorted(missing))}"
        yield from (f"Cut short: {each}" for each in self.failures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    choices = {"sizes": repositories.SIZES, "places": PLACES, "parts": PARTS}
    for name, each in choices.items():
        parser.add_argument(f"--{name}", nargs="+", choices=each, default=list(each))
    parser.add_argument("--processor", action="store_true", help="processor time, for a busy machine")
    options = parser.parse_args()
    survey = Survey(options.processor)
    try:
        for size in options.sizes:
            with tempfile.TemporaryDirectory() as folder:
                survey.of_size(size, Path(folder), options.places, options.parts)
    finally:
        survey.floors.setdefault("start", 0)
        print(*survey.table(), sep="\n")
    sys.exit(bool(survey.failures))


if __name__ == "__main__":
    main()
