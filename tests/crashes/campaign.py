"""Kills passes while a person answers, lets the work come to its end, and has it judged."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.crashes import judge
from tests.crashes.killer import Killer, Pass
from tests.crashes.outside import Ledger, Till
from tests.crashes.person import Person
from tests.crashes.work import Work
from tests.support.model_server import ModelServer
from tests.support.project import new_project

CALL_SECONDS = 0.03
# Longer than a lease, a tool's deadline and a first back-off.
STUCK_SECONDS = 75
IDLE_SECONDS = 0.5
MOST_UNFINISHED = 12
COVERED = """
    select case type
        when 'run_recovered' then 'takeovers'
        when 'allowance_lost' then 'takeovers without the journal'
        when 'effect_settled' then 'effects ' || (data ->> 'outcome')
        when 'run_paused' then 'waits: ' || (data ->> 'reason')
    end as what, count(*) as count
    from events where what is not null group by what order by what
"""


class Campaign:
    def __init__(self, folder, seed):
        def chance(purpose):
            return random.Random(f"{seed} {purpose}")

        self.faults = []
        self.desk = new_project(folder)  # the person's machine
        self.ledger, self.work = Ledger(folder / "ledger"), Work(chance("work"))
        self.till = Till(self.work.respond, CALL_SECONDS)
        self.person = Person(self.desk, self.ledger, self.till, chance("person"))
        self._kill_chance, self._log = chance("killer"), folder / "passes.log"
        self._log.touch()

    def run(self, kills, progress=lambda kills: None):
        with ModelServer(self.till) as server:
            self.desk.commit(self.work.first_files(server, self.ledger) | self.work.more_files())
            self.desk.runner("init")
            self.machine = self.desk.another()
            self.killer = Killer(self.machine, self._kill_chance)
            self._kill(kills, progress)
            self._finish()
        self.faults += [f"The model server refused a request: {each}" for each in server.rejections]
        self.faults += judge.faults(self.evidence())
        with self.desk.another().start("verify") as process:
            output = "".join(process.communicate())
        self.faults += [f"`runner verify` failed:\n{output}"] if process.returncode else []

    def evidence(self):
        self.runs = self.desk.sql("select run, mission, phase, reason, cost_usd from runs")
        jobs, entries = self.work.jobs, self.ledger.entries()
        return judge.Evidence(jobs, entries, self.till.bills, self.person.decisions, self.runs)

    def coverage(self):
        return {
            "Kills": self.killer.ways,
            "Kills by phase (one may hit several tasks)": self.killer.phases,
            "Journals": {row["what"]: row["count"] for row in self.desk.sql(COVERED)},
            "Decisions": Counter(
                f"{'shared ' * ('shared' in each.subject)}{each.type} {each.verdict}"
                for each in self.person.decisions
            ),
            "Outside": Counter(f"{each.tool} {each.what}" for each in self.ledger.entries())
            + Counter({"model calls": len(self.till.bills)}),
            "Runs": Counter(run["phase"] for run in self.runs),
        }

    def _kill(self, kills, progress):
        last_hit = time.monotonic()
        while self.killer.kills < kills:
            with self._pass() as current:
                is_hit = self.killer.strike(current)
            if is_hit:
                last_hit = time.monotonic()
                progress(self.killer.kills)
            elif time.monotonic() > last_hit + STUCK_SECONDS:
                return self.faults.append(f"Passes find no more to do, after {self.killer.kills} kills.")
            elif self._unfinished() < min(MOST_UNFINISHED, kills - self.killer.kills):
                self.desk.commit(self.work.more_files())
        return None

    def _finish(self):
        deeds, last_deed = None, time.monotonic()
        while time.monotonic() < last_deed + STUCK_SECONDS:
            with self._pass() as current:
                current.watch(lambda: False)
            if current.process.returncode == 0 and not self._unfinished():
                return
            if deeds != (deeds := len(self.till.bills) + len(self.ledger.entries())):
                last_deed = time.monotonic()
            else:
                time.sleep(IDLE_SECONDS)

    @contextmanager
    def _pass(self):
        current = Pass(self.machine, self._log)
        with current.process, ThreadPoolExecutor(1) as meanwhile:
            deciding = meanwhile.submit(self.person.decide_all)
            try:
                yield current
            finally:
                current.process.kill()
            deciding.result()
        code, output = current.process.returncode, current.output
        # 1 follows a refused budget. A busy machine can take too long over an intent, which is safe.
        if "Traceback" in output or (code > 1 and "ToolNotStarted" not in output):
            self.faults.append(f"A pass exited with {code}:\n{output[-1500:]}")

    def _unfinished(self):
        return sum(path.startswith("active/") for path in self.desk.state_files())
