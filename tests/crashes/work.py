"""The missions that the runner is killed in, and the model that does them."""

import itertools
from dataclasses import dataclass

from tests.crashes.outside import OUTPUT_TOKENS, PRICES, mission_of
from tests.support.model_server import call, say
from tests.support.models import plan_of, subtask_of
from tests.support.project import crew, mission, spec

LEASE_SECONDS = TIMEOUT_SECONDS = 3
TOOL_SECONDS = 0.2
APPROVED, UNASKED, IDEMPOTENT = "deploy", "notify", "publish"
TOOLS = {
    APPROVED: {},
    UNASKED: {"approval": "never"},
    IDEMPOTENT: {"approval": "never", "effect": "idempotent"},
}
# A call costs about 0.1, and a mission makes 7 to 14.
RUN_USD = (0.45, 0.65, 1.05, 3.05)
POOL_USD = (1.55, 2.55)


@dataclass(frozen=True)
class Job:
    name: str
    usd: float
    pool: str  # the label of its shared budget
    pool_usd: float
    scripts: dict  # the tools to call in turn, by subtask; a lone agent's subtask is ""

    @property
    def is_team(self):
        return "" not in self.scripts

    def ticket(self, subtask, step):
        return f"{self.name}/{subtask}/{step}"

    @property
    def tickets(self):
        steps = ((id, *each) for id, script in self.scripts.items() for each in enumerate(script))
        return [self.ticket(id, step) for id, step, tool in steps if tool in TOOLS]


class Work:
    def __init__(self, chance):
        self.jobs = {}
        self._chance, self._drafts = chance, itertools.count()

    def first_files(self, server, ledger):
        nap = f"sleep {TOOL_SECONDS / 2}"
        timing = {"before": nap, "after": nap, "timeout": f"{TIMEOUT_SECONDS}s"}
        agent = {"tools": list(TOOLS), "maxOutputTokens": OUTPUT_TOKENS}
        return {
            "specs/crew.yaml": crew(server, provider={"prices": PRICES}, agent=agent),
            "specs/tools.yaml": [ledger.tool(name, **timing | fields) for name, fields in TOOLS.items()],
            "specs/settings.yaml": spec("Settings", "default", lease=f"{LEASE_SECONDS}s", maxRuns=3),
        }

    def more_files(self):
        """Two lone agents and a team, which share a budget."""
        chance, pool = self._chance, f"pool{len(self.jobs)}"
        budget = {"match": {"labels": {"pool": pool}}, "per": "month", "usd": chance.choice(POOL_USD)}
        files = {f"specs/{pool}.yaml": spec("Policy", pool, budgets=[budget])}
        for subtasks in chance.sample([[""], [""], ["a", "b"]], 3):
            scripts = {id: self._script(4 if id else 6) for id in subtasks}
            job = Job(f"job{len(self.jobs)}", chance.choice(RUN_USD), pool, budget["usd"], scripts)
            self.jobs[job.name] = job
            doer = {"team": "dev"} if job.is_team else {}
            files |= mission(job.name, labels={"pool": pool}, budget={"usd": job.usd}, **doer)
        return files

    def _script(self, steps):
        return self._chance.sample([*TOOLS, "write", UNASKED, "write"][:steps], steps)

    def respond(self, request):
        job = self.jobs[mission_of(request)]
        if "submit_plan" in request.tools:
            return plan_of(*job.scripts)
        if "submit_review" in request.tools:
            return call("submit_review", verdict="approve")
        subtask = subtask_of(request)
        step = sum("safe to make the same call again" not in result for result in request.results)
        if step == len(job.scripts[subtask]):
            return say("Done.")
        tool, ticket = job.scripts[subtask][step], job.ticket(subtask, step)
        if tool == "write":
            return call(tool, path=f"out/{subtask}{step}.txt", content=ticket)
        # A model that is asked again answers a little differently, which no earlier approval covers.
        return call(tool, ticket=ticket, **{} if tool == IDEMPOTENT else {"draft": next(self._drafts)})
