"""Every command and route, small and large, near and far, with the worst gap to the floor first.

python -m tests.benchmarks.survey [--sizes small large] [--places near far] [--parts commands routes]
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from uuid import uuid4

import typer

from runner import cli
from tests.benchmarks.distant import distant
from tests.benchmarks.flat import processor_time
from tests.benchmarks.gateway import cpu_of, started
from tests.benchmarks.surveying import commands, repositories, routes

PLACES = {"near": 0, "far": 0.1}  # seconds to the remote and back; the near one is on the same disk
LIBRARIES = "import asyncio, git, typer, yaml; from pydantic import BaseModel"


def command_names(command=None, words=()):
    command = command or typer.main.get_command(cli.load())
    if not hasattr(command, "commands"):
        return [" ".join(words)]
    return [name for word, each in command.commands.items() for name in command_names(each, (*words, word))]


class Survey:
    def __init__(self, by_processor):
        self.times, self.requests = defaultdict(dict), {}  # by the name of the work
        self.floors, self.missing = {}, set()
        self._by_processor, self._commands = by_processor, command_names()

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

    def command(self, line, name=None, exits=0, parsed=False):
        words = shlex.split(line)
        name = name or (" ".join(words[:2]) if " ".join(words[:2]) in self._commands else words[0])
        with self._timing(name, processor_time):
            process = self._project.start(*words, cold=True)
            stdout, stderr = process.communicate()
        assert exits in (None, process.returncode) and "Traceback" not in stderr, (line, stdout, stderr)
        return json.loads(stdout) if parsed else stdout

    def route(self, route, places=None, name=None, **options):
        """Of a stream of events, only the first bytes are awaited."""
        method, path = route.format_map(places or {}).split()
        headers = {"Idempotency-Key": uuid4().hex}
        with (
            self._timing(route if name is None else name, lambda: cpu_of(self._gateway.process.pid)),
            self._gateway.as_("root").stream(method, path, headers=headers, **options) as reply,
        ):
            body = next(reply.iter_bytes()) if path.endswith("/stream") else reply.read()
        if (method, reply.status_code) == (
            "GET",
            404,
        ):  # none of its kind is here
            return self.times.pop(route, None)
        assert reply.is_success, (route, body)
        return json.loads(body) if reply.headers["Content-Type"] == "application/json" else body

    def of_size(self, size, folder, places, parts):
        project = self._project = repositories.project_of(size, folder)
        with distant(folder) as self._remote:
            self._column = size, places[0]
            self.command("status", "status, from a fresh clone")
            self.command("costs", "costs, from a fresh clone")
            for place in places:
                self._column = size, place
                if place == "far":
                    self._remote.connect(project, keeping_cache=True)
                self.floors[place] = self._seconds("git", "ls-remote", "--heads", "origin", "main")
                if "commands" in parts:
                    commands.survey(self.command, project, place)
                    self.missing |= set(self._commands) - commands.LEFT_OUT.keys()
                if "routes" in parts:
                    self._of_routes(place)
            self.floors["start"] = self._seconds(sys.executable, "-c", LIBRARIES)

    def _of_routes(self, key):
        runs = routes.prepare(self._project, key)
        self._project.runner("costs")
        began = time.perf_counter()
        with started(self._project) as self._gateway:
            self.times["serve"][self._column] = time.perf_counter() - began
            paths = self._gateway.as_("root").get("/openapi.json").json()["paths"]
            paths = {path: methods for path, methods in paths.items() if path.startswith("/v1/")}
            routes.survey(self.route, paths, runs, key)
        self.missing |= {f"{each.upper()} {path}" for path in paths for each in paths[path]}
        self.missing -= routes.LEFT_OUT.keys()
        self._project.runner("reconcile")
        self._project.git("pull", "-q", "--ff-only", "origin", "main")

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
        if missing := self.missing - {re.sub(",.*| RUN", "", name) for name in self.times}:
            yield f"Not surveyed: {', '.join(sorted(missing))}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    choices = {"sizes": repositories.SIZES, "places": PLACES, "parts": ("commands", "routes")}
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


if __name__ == "__main__":
    main()
