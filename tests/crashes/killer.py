"""Starts a pass, and kills it at a moment of its choice.

It reads the journals in the cache to take aim, and to say what it hit. The judge never sees them.
"""

import json
import os
import shutil
import signal
import subprocess
import time
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import datetime

from tests.crashes.work import TOOL_SECONDS

PATIENCE_SECONDS = 120
PUSH_SECONDS = 0.06
# After which event, the most of them to let pass, and the longest wait from there.
AIMS = [
    ("effect_intended", 3, PUSH_SECONDS),
    ("effect_started", 3, TOOL_SECONDS),
    ("effect_settled", 3, PUSH_SECONDS),
    ("model_requested", 8, PUSH_SECONDS),
    ("", 80, PUSH_SECONDS),
]
SHARE_AT_START = 0.12
PHASES = {
    "effect_intended": "pushing an intent",
    "effect_started": "inside a tool",
    "effect_settled": "pushing a receipt",
    "model_requested": "in a model call",
    "run_paused": "letting go of a run",
    "run_finished": "letting go of a run",
}


class Pass:
    def __init__(self, machine, log):
        self.events = []  # as (journal, event), in the order seen
        self._cache, self._log, self._read = machine.cache, log, defaultdict(int)
        self._earlier = set(self._cache.glob("*/live/*"))
        self.started, self._log_start = time.time(), log.stat().st_size
        with log.open("a") as output:
            self.process = machine.start("reconcile", stdout=output, stderr=output, start_new_session=True)

    def watch(self, condition):
        """Until the condition holds, or the pass has ended."""
        while self.process.poll() is None and not condition():
            assert time.time() < self.started + PATIENCE_SECONDS, f"A pass hangs:\n{self.output}"
            time.sleep(0.003)
            self.read_on()

    def read_on(self):
        for folder in set(self._cache.glob("*/live/*")) - self._earlier:
            with suppress(FileNotFoundError):
                for journal in folder.glob("*.jsonl"):
                    self._read_on(journal)

    def _read_on(self, journal):
        size = journal.stat().st_size
        if size != self._read[journal]:
            start = self._read[journal] if size > self._read[journal] else 0
            for line in journal.read_bytes()[start:].split(b"\n")[:-1]:
                start += len(line) + 1
                with suppress(ValueError):  # the run was let go and taken again since the last look
                    event = json.loads(line)
                    if datetime.fromisoformat(event["time"]).timestamp() >= self.started:
                        self.events.append((journal, event))
            self._read[journal] = start

    @property
    def phases(self):
        """What its tasks were in the middle of."""
        last = {(journal, event.get("task")): event["type"] for journal, event in self.events}
        types = {type for (journal, _), type in last.items() if journal.exists()}
        return {PHASES[type] for type in types & PHASES.keys()} or {"elsewhere" if last else "starting up"}

    @property
    def output(self):
        return self._log.read_bytes()[self._log_start :].decode(errors="replace")


class Killer:
    def __init__(self, machine, chance):
        self.kills = 0
        self.phases, self.ways = Counter(), Counter()
        self._machine, self._chance = machine, chance
        self._start_seconds = 0.5

    def strike(self, current):
        """Says whether it hit a live process."""
        self._wait_for_moment(current)
        if current.process.poll() is not None:
            return False
        way = self._chance.choice(list(WAYS))
        WAYS[way](current.process.pid)
        if current.process.wait() != -signal.SIGKILL:
            return False
        current.read_on()
        self.kills += 1
        self.phases.update(current.phases)
        self.ways[way] += 1
        if self.kills % 2:
            self._delete_cache()
        return True

    def _wait_for_moment(self, current):
        chance, (type, most, longest) = self._chance, self._chance.choice(AIMS)
        if chance.random() < SHARE_AT_START:
            longest = self._start_seconds
        else:
            current.watch(lambda: current.events)
            self._start_seconds, count = time.time() - current.started, chance.randint(1, most)
            current.watch(lambda: sum(each["type"].startswith(type) for _, each in current.events) >= count)
        moment = time.time() + chance.uniform(0, longest)
        current.watch(lambda: time.time() >= moment)

    def _delete_cache(self):
        self.ways["cache deleted"] += 1
        with suppress(FileNotFoundError):
            # In one step, since a git command that outlives the runner may still write there.
            gone = self._machine.cache.rename(self._machine.cache.with_name(f"deleted-{self.kills}"))
            shutil.rmtree(gone, ignore_errors=True)


def kill_tree(pid):
    """As a machine's end does. Git and the tools have sessions of their own, and outlive a group's end."""
    os.kill(pid, signal.SIGSTOP)
    listing = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], text=True)
    rows = [line.split(maxsplit=2) for line in listing.splitlines()]
    family = [pid]
    for member in family:
        # The remote's side of a push is a child only because the remote is on this disk.
        family += [int(row[0]) for row in rows if row[1] == str(member) and "receive-pack" not in row[-1]]
    for member in family:
        with suppress(ProcessLookupError):
            os.kill(member, signal.SIGKILL)


WAYS = {
    "the runner alone": lambda pid: os.kill(pid, signal.SIGKILL),
    "its process group": lambda pid: os.killpg(pid, signal.SIGKILL),
    "all its descendants": kill_tree,
}
