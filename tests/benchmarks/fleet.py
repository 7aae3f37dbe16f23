"""A fleet on a real Temporal: does it survive kills, and does it scale? Prints Markdown.

Run it as `python -m tests.benchmarks.fleet`.
"""

import argparse
import os
import platform
import re
import sys
import tempfile
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tests.support.deploying import WITH_DEPLOY, Outside
from tests.support.fleet import Processes, Temporal
from tests.support.model_server import ModelServer, call, say
from tests.support.project import crew, new_project, spec
from tests.support.relaying import relay_settings

DISPATCH = ("reconcile", "--engine", "temporal")
WORKERS = 4
READY = "slots for"
STALL_SECONDS = 300


class Fleet:
    def __init__(self, project, temporal, processes):
        self.project, self.temporal, self._processes = project, temporal, processes
        self.folder = project.remote.parent

    def start(self, *words):
        """On a machine of its own, so that all which a killed process had not pushed is lost."""
        machine = self.project.another()
        machine.env = self.project.env | {key: machine.env[key] for key in ("HOME", "RUNNER_CACHE")}
        return self._processes.start(machine, *words, cold=True)

    def finished(self):
        files = self.project.state_files()
        return sum(path.endswith("/run.yaml") for path in files) - sum(p.startswith("active/") for p in files)

    def logs(self):
        return sorted(self.folder.glob("*/home/*.log"), key=os.path.getmtime)

    def verify(self, missions):
        phases = self.project.sql("select phase, count(*) as runs from runs group by phase")
        require(phases == [{"phase": "Succeeded", "runs": missions}], f"The runs ended as {phases}.")
        self.project.runner("verify")
        logs = "".join(log.read_text() for log in self.logs())
        require("Traceback" not in logs, logs[logs.find("Traceback") :][:3000])


@contextmanager
def fleet_for(respond, missions, *, agent=None, files=lambda folder: {}, **settings):
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        ModelServer(respond) as server,
        Temporal(folder := Path(scratch)) as temporal,
        Processes() as processes,
    ):
        project, (shared, secret) = new_project(folder), relay_settings(**settings)
        project.env |= temporal.env | secret
        # Git's defaults, which tests turn off. A remote that never packs gets slower with each run.
        for upkeep in ("receive.autogc", "maintenance.auto"):
            project.on_remote("config", upkeep, "true")
        goals = [spec("Mission", f"m{n}", agent="coder", goal=f"Ship v{n}.") for n in range(missions)]
        specs = {"specs/crew.yaml": [*crew(server, agent=agent), shared], "specs/missions.yaml": goals}
        project.commit(specs | files(folder))
        project.runner("init", cold=True)
        fleet = Fleet(project, temporal, processes)
        try:
            fleet.start("relay").says("Relaying")
            yield fleet
        except BaseException:
            for log in fleet.logs()[-6:]:
                print(f"\n{log}:", *log.read_text().splitlines()[-15:], sep="\n", file=sys.stderr)
            raise


class Person:
    """Is asked about each effect that was cut off, and looks it up in the receiver's own record.

    Each lost holder costs a run a fifth of its budget, so one that loses five asks for more.
    """

    def __init__(self, project, outside):
        self._project, self._outside = project, outside
        self.verdicts, self.raises = {}, set()

    def attend(self):
        asked = {ref.rpartition("/")[2] for ref in self._project.refs() if "/runner/approve/" in ref}
        decided = {*self.verdicts, *self.raises}
        pending = self._project.json("approvals") if asked - decided else ()
        for request in (each for each in pending if each["id"] not in decided):
            if request["type"] == "budget":
                self.raises.add(request["id"])
                self._project.runner("approve", request["id"])
            else:
                require(request["type"] == "effect", f"A request was not expected: {request}")
                self.verdicts[request["id"]] = happened = request["subject"]["key"] in self._outside.keys
                self._project.runner("approve", request["id"], "--happened" if happened else "--not-happened")


class Culling:
    """Kills the oldest worker, once the last one's successor is up."""

    def __init__(self, fleet, seconds):
        self._fleet, self._seconds, self.times = fleet, seconds, []
        self._workers = deque(fleet.start("worker") for _ in range(WORKERS))
        for worker in self._workers:
            worker.says(READY, STALL_SECONDS)

    def kill_if_due(self):
        is_due = not self.times or time.monotonic() - self.times[-1] >= self._seconds
        if is_due and READY in self._workers[-1].log:
            self._workers.popleft().kill()
            self.times.append(time.monotonic())
            self._workers.append(self._fleet.start("worker"))

    def supervise(self):
        """Only one that started while Temporal was away may end by itself."""
        for worker in [each for each in self._workers if not each.is_alive]:
            require(READY not in worker.log, f"A worker has ended:\n{worker.log[-2000:]}")
            self._workers.remove(worker)
            self._workers.append(self._fleet.start("worker"))


def survival(options):
    def respond(request):
        version = re.search(r"Ship (v\d+)", request.prompts[0])[1]
        return say("Done.") if request.step else call("deploy", version=version)

    def tool(folder):
        return Outside(folder).tool(approval="never", timeout="10s")

    missions = options.missions
    with (
        fleet_for(respond, missions, agent=WITH_DEPLOY, files=tool, lease="20s") as fleet,
        ThreadPoolExecutor(1) as desk,
    ):
        outside = Outside(fleet.folder)
        person, culling = Person(fleet.project, outside), Culling(fleet, options.kill_every)
        began = moved_at = time.monotonic()
        dispatcher = fleet.start(*DISPATCH, "--watch", "--poll", "5s")
        attending, restarts, done = desk.submit(person.attend), 0, 0
        while done < missions:
            time.sleep(1)
            require(dispatcher.is_alive, "The dispatcher has ended.")
            require(time.monotonic() - moved_at < STALL_SECONDS, "The fleet has stalled.")
            culling.supervise()
            # The last runs get peace, or each kill could catch one of them again.
            if 0 < len(outside.keys) < 0.95 * missions:
                culling.kill_if_due()
            if not restarts and done > missions / 3:
                fleet.temporal.kill()
                fleet.temporal.start()
                restarts += 1
            if attending.done():
                attending.result()
                attending = desk.submit(person.attend)
            if (finished := fleet.finished()) > done:
                done, moved_at = finished, time.monotonic()
                print(f"{moved_at - began:4.0f} s: {done} done, {len(culling.times)} kills", file=sys.stderr)
        attending.result()
        dispatcher.stop()
        received, kills, verdicts = Counter(outside.versions), culling.times, person.verdicts.values()
        twice, lost = sum(n > 1 for n in received.values()), missions - len(received)
        require(not (twice or lost), f"{twice} effects happened twice, and {lost} never.")
        require(restarts and kills[1:], "It was over too soon. Give it more missions.")
        fleet.verify(missions)
        [taken] = fleet.project.sql("select count(*) as n from events where type = 'run_recovered'")
        return {
            "missions, each with one effect": f"{missions:,}",
            "workers killed": f"{len(kills)}, one each {(kills[-1] - kills[0]) / (len(kills) - 1):.0f} s",
            "restarts of Temporal, with an empty database": restarts,
            "runs taken over": taken["n"],
            "effects left to a person": f"{len(verdicts)}, of which {sum(verdicts)} had happened",
            "budgets raised, after lost holders": len(person.raises),
            "effects made twice; lost": f"{twice}; {lost}",
            "`runner verify`": "clean",
            "time": f"{moved_at - began:.0f} s",
        }


def scaling(options):
    def respond(request):
        time.sleep(options.reply)
        return say("Done.")

    slots, missions, seconds = 4, 48, {}
    for count in (1, WORKERS):
        with fleet_for(respond, missions, maxRuns=slots) as fleet:
            for worker in [fleet.start("worker") for _ in range(count)]:
                worker.says(READY)
            began = time.monotonic()
            dispatcher = fleet.start(*DISPATCH)
            require(dispatcher.wait() == 0, dispatcher.log[-2000:])
            seconds[count] = time.monotonic() - began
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
    parser.add_argument("--reply", type=float, default=20, help="seconds, for scaling (default: 20)")
    options = parser.parse_args()
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores.")
    for name in [options.only] if options.only else trials:
        rows = [f"| {key} | {value} |" for key, value in trials[name](options).items()]
        print("", f"| {name.capitalize()} | |", "|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
