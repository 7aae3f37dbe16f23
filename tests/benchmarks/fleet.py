"""A fleet on a real Temporal: does it survive kills, and does it scale? Prints Markdown.

Run it as `python -m tests.benchmarks.fleet`.
"""

import argparse
import itertools
import os
import platform
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from tests.support.deploying import WITH_DEPLOY, Outside
from tests.support.fleet import Processes, Temporal
from tests.support.model_server import ModelServer, call, say
from tests.support.project import crew, new_project, spec

DISPATCH = ("reconcile", "--engine", "temporal")
WORKERS = 4
STALL_SECONDS = 300


class Fleet:
    def __init__(self, project, temporal, processes, slots):
        self.project, self.temporal, self.processes, self._slots = project, temporal, processes, slots

    def machine(self):
        machine = self.project.another()
        machine.env = self.project.env | {key: machine.env[key] for key in ("HOME", "RUNNER_CACHE")}
        return machine

    def worker(self):
        """Each has a machine of its own, so that all which a killed one had not pushed is lost."""
        return self.processes.start(self.machine(), "worker", "--slots", str(self._slots), cold=True)

    def count(self, folder):
        return sum(path.startswith(folder) for path in self.project.state_files())

    def finished(self):
        files = self.project.state_files()
        return sum(path.endswith("/run.yaml") for path in files) - sum(p.startswith("active/") for p in files)

    def verify(self, missions):
        phases = self.project.sql("select phase, count(*) as runs from runs group by phase")
        require(phases == [{"phase": "Succeeded", "runs": missions}], f"The runs ended as {phases}.")
        self.project.runner("verify", cold=True)


@contextmanager
def fleet_for(options, respond, missions, slots, *, agent=None, files=lambda folder: {}, **settings):
    with (
        tempfile.TemporaryDirectory() as scratch,
        ModelServer(respond) as server,
        Temporal(folder := Path(scratch)) as temporal,
        Processes() as processes,
    ):
        project = new_project(folder)
        project.env |= temporal.env
        goals = [spec("Mission", f"m{n}", agent="coder", goal=f"Ship v{n}.") for n in range(missions)]
        specs = {"specs/crew.yaml": crew(server, agent=agent), "specs/missions.yaml": goals}
        project.commit(specs | files(folder) | {"specs/settings.yaml": spec("Settings", "all", **settings)})
        project.runner("init", cold=True)
        try:
            yield Fleet(project, temporal, processes, slots)
        except BaseException:
            for log in sorted(folder.glob("*/home/*.log"), key=os.path.getmtime)[-6:]:
                print(f"\n{log}:", *log.read_text().splitlines()[-15:], sep="\n", file=sys.stderr)
            raise


def survival(options):
    def respond(request):
        version = re.search(r"Ship (v\d+)", request.prompts[0])[1]
        return say("Done.") if request.step else call("deploy", version=version)

    def tool(folder):
        return Outside(folder).tool(approval="never", timeout="10s")

    missions = options.missions
    with fleet_for(options, respond, missions, 8, agent=WITH_DEPLOY, files=tool, lease="30s") as fleet:
        outside, project = Outside(fleet.project.remote.parent), fleet.project
        workers = [fleet.worker().says("slots") for _ in range(WORKERS)]
        began = moved_at = time.monotonic()
        dispatcher = fleet.processes.start(fleet.machine(), *DISPATCH, "--watch", "--poll", "2s", cold=True)
        victims, kills, restarts, decided, done = itertools.cycle(range(WORKERS)), 0, 0, {}, 0
        while done < missions:
            time.sleep(options.kill_every)
            require(dispatcher.is_alive, "The dispatcher has ended.")
            require(time.monotonic() - moved_at < STALL_SECONDS, "The fleet has stalled.")
            # The last runs get peace, or each kill could catch one of them again.
            if fleet.count("runs/") and len(outside.keys) < 0.98 * missions:
                workers[victim := next(victims)].kill()
                workers[victim], kills = fleet.worker(), kills + 1
            if not restarts and done > missions / 3:
                fleet.temporal.kill()
                fleet.temporal.start()
                restarts += 1
            # As a supervisor would, for one that started while Temporal was away.
            workers = [each if each.is_alive else fleet.worker() for each in workers]
            decide(project, outside, decided)
            if (now_done := fleet.finished()) > done:
                done, moved_at = now_done, time.monotonic()
            print(f"{time.monotonic() - began:4.0f} s: {done} done, {kills} kills", file=sys.stderr)
        seconds = time.monotonic() - began
        dispatcher.stop()
        logs = "".join(log.read_text() for log in outside.folder.glob("*/home/*.log"))
        require("Traceback" not in logs, logs[logs.find("Traceback") :][:3000])
        received = Counter(outside.versions)
        twice, lost = sum(n > 1 for n in received.values()), missions - len(received)
        require(not (twice or lost) and restarts, f"{twice} twice, {lost} lost, {restarts} restarts.")
        fleet.verify(missions)
        [taken] = project.sql("select count(*) as n from events where type = 'run_recovered'")
        return {
            "missions, each with one effect": f"{missions:,}",
            "workers killed": kills,
            "restarts of Temporal, with an empty database": restarts,
            "runs taken over": taken["n"],
            "effects left to a person": f"{len(decided)}, of which {sum(decided.values())} had happened",
            "effects made twice, or lost": f"{twice}, {lost}",
            "`runner verify`": "clean",
            "time": f"{seconds:.0f} s",
        }


def decide(project, outside, decided):
    """Plays the person, who looks in the receiver's own record."""
    for id in (ref.rpartition("/")[2] for ref in project.refs() if "/runner/approve/" in ref):
        if id not in decided:
            break
    else:
        return
    for request in project.json("approvals"):
        require(request["type"] == "effect", f"A request was not expected: {request}")
        if request["id"] not in decided:
            decided[request["id"]] = happened = request["subject"]["key"] in outside.keys
            project.runner("approve", request["id"], "--happened" if happened else "--not-happened")


def scaling(options):
    def respond(request):
        time.sleep(options.reply)
        return say("Done.")

    slots, missions, seconds = 4, 80, {}
    for count in (1, WORKERS):
        with fleet_for(options, respond, missions, slots) as fleet:
            for worker in [fleet.worker() for _ in range(count)]:
                worker.says("slots")
            began = time.monotonic()
            with fleet.machine().start(*DISPATCH, cold=True) as dispatcher:
                _, said = dispatcher.communicate()
            seconds[count] = time.monotonic() - began
            require(dispatcher.returncode == 0, said[-2000:])
            fleet.verify(missions)
    return {
        "work": f"{missions} missions, one reply of {options.reply:g} s each, {slots} slots a worker",
        **{f"{count} at work": f"{each:.1f} s" for count, each in seconds.items()},
        "throughput against one": f"{seconds[1] / seconds[WORKERS]:.2f}x",
    }


def require(condition, complaint):
    if not condition:
        sys.exit(complaint)


def main():
    trials = {"survival": survival, "scaling": scaling}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=trials)
    parser.add_argument("--missions", type=int, default=1000, help="for survival (default: 1000)")
    parser.add_argument("--kill-every", type=float, default=5, help="seconds (default: 5)")
    parser.add_argument("--reply", type=float, default=10, help="seconds, for scaling (default: 10)")
    options = parser.parse_args()
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores.")
    for name in [options.only] if options.only else trials:
        rows = [f"| {key} | {value} |" for key, value in trials[name](options).items()]
        print("", f"| {name.capitalize()} | |", "|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
