"""Everything outside the runner, and the starting and ending of its processes."""

import traceback
from datetime import UTC, datetime, timedelta
from pathlib import PurePath

from runner.api.reconciling import reconcile
from runner.core.errors import RunnerError
from runner.reconcile.site import Site
from tests.simulation.faults import Faults
from tests.simulation.kernel import Process
from tests.simulation.loop import Loop
from tests.simulation.machine import Machine
from tests.simulation.record import Record
from tests.simulation.remote import Remote

MIDNIGHT = datetime(2030, 3, 1, tzinfo=UTC)


class World:
    def __init__(self, kernel, scenario):
        self.kernel, self.scenario = kernel, scenario
        self.record = Record(MIDNIGHT - timedelta(seconds=scenario.midnight), scenario.latency)
        self.faults = Faults(self)
        self.remote = Remote(self)
        self.outside = Process("people", None, 0.0)
        self.machines = [Machine(self, f"m{at}", skew) for at, skew in enumerate(scenario.skews)]
        self.processes = []
        self._awaited = {}

    def clock(self):
        self.kernel.step()
        return self.record.clock(self.kernel.process, self.kernel.now)

    def say(self, text, process=None):
        self.record.trace.append((self.kernel.now, (process or self.kernel.process).name, text))

    def fault(self, name):
        self.record.faults[name] += 1
        self.say(f"FAULT: {name}")

    def reached(self, situation, process=None):
        self.record.situations[situation] += 1
        self.say(situation, process)

    def act(self, what):
        if self.kernel.process is self.record.idle:
            self.record.idle_acts.append(what)

    def start(self, machine, command):
        """`command` is given the Site, as it is by the command line."""
        process = Process(f"{machine.name}.{len(self.processes)}", machine, self.kernel.now)
        self.processes.append(process)

        def main():
            try:
                with Site(PurePath("/checkout")) as site:
                    command(site)
            except RunnerError as error:
                self.say(f"error: {error.cause}")
            except Exception:
                self.record.crashes.append(f"{process.name} crashed: {traceback.format_exc(-4)}")
            self.end(process)

        self.kernel.spawn(process, main)
        return process

    def start_pass(self, machine):
        def command(site):
            is_short = self.faults.happens("pass runs out of time")
            seconds = self.kernel.random.uniform(0, 4 * self.scenario.thinking + 5) if is_short else None
            self.say("starts a pass")
            outcome = Loop(self.kernel).run(reconcile(site, self, max_seconds=seconds))
            errors = [f"{name}: {error.cause}" for name, error in outcome.errors.items()]
            self.say("; ".join(["ends its pass", *errors]))

        if self.scenario.throwaway:
            machine.lose_cache()
        return self.start(machine, command)

    def end(self, process):
        process.ended = self.kernel.now
        self._awaited.pop(process, lambda: None)()

    def wait_for(self, process):
        if process.ended is None:
            self._awaited[process] = self.kernel.waker()
            self.kernel.block()

    # A pass reports its progress here. That goes into the trace, and never to the checker.

    def event(self, state, event):
        facts = (
            getattr(event.data, name, None)
            for name in ("id", "phase", "reason", "outcome", "decision", "verb")
        )
        self.say(" ".join(filter(None, [f"  {state.id} {event.seq}", event.task, event.type, *facts])))

    def notice(self, text):
        self.say(f"notice: {text}")
