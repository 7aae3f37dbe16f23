"""A made-up history that verifies: teams and lone agents, with rounds, waits, estimates and unpriced calls.

`python -m tests.history.synthetic FOLDER RUNS` makes a project with one. A run has about 100 events.
"""

import json
import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

from runner.core import clock
from runner.core.secrets import Redactor
from runner.models.messages import Part, Prefix, Reply, Usage
from runner.run import events, layout, receipts, requests, segments, spending
from runner.run.events import Spend
from runner.run.summary import Seal, summarize
from runner.state import records
from tests.support.project import new_project, spec

PRICES = {"small": {"input": 1, "output": 5, "cacheRead": 0.1}, "large": {"input": 5, "output": 25}}
PRICES["large"] |= {"cacheRead": 0.5, "cacheWrite": 6.25}
MISSIONS = 20
WORDS = [
    "slug",
    "accent",
    "parser",
    "cache",
    "retry",
    "header",
    "token",
    "route",
    "schema",
    "index",
    "query",
    "branch",
    "merge",
    "limit",
]
REDACTOR = Redactor()


def mission_of(number):
    """Its name, team, labels, and its coder's model. One model has no price."""
    model = "free" if number == MISSIONS - 1 else "large" if number % 3 == 0 else "small"
    team = (None, "dev", "docs")[number % 3 if model != "free" else 0]
    labels = {"owner": ("web", "data", "infra")[number % 4]} if number % 4 < 3 else {}
    return f"job{number}", team, labels, model


def specs():
    members = [{"agent": "coder-small", "role": "implementer"}, {"agent": "critic", "role": "reviewer"}]
    found = [
        spec("Provider", "local", type="openai", baseUrl="http://127.0.0.1:9/v1", prices=PRICES),
        *(spec("Agent", name, model="local/large") for name in ("lead", "critic")),
        *(spec("Agent", f"coder-{model}", model=f"local/{model}") for model in (*PRICES, "free")),
        *(spec("Team", name, lead="lead", members=members) for name in ("dev", "docs")),
    ]
    for name, team, labels, model in map(mission_of, range(MISSIONS)):
        doer = {"team": team} if team else {"agent": f"coder-{model}"}
        found.append(spec("Mission", name, labels, goal=f"Do {name}.", start="onDemand", **doer))
    return {"specs/all.yaml": found}


class Story:
    """One run, told event by event."""

    def __init__(self, run, chance, time):
        self.stored, self.chance, self.time, self.lines = segments.empty(run), chance, time, []
        self.files = {}

    def emit(self, data, task=None, agent=None, after=0.002):
        self.time += timedelta(seconds=after)
        state = self.stored.state
        event, line = self.stored.chain.write(data, task, agent, REDACTOR)
        state.apply(event)
        self.lines.append((event.seq, line))
        self.files |= receipts.files_for(event, state, None)
        return event

    def text(self, words):
        return " ".join(self.chance.choices(WORDS, k=words))

    def ask(self, task, agent, model, context, *parts):
        chance, price = self.chance, PRICES.get(model)
        reserved = Spend(context + 8000, price and round((context * price["input"] + 8000 * 25) / 1e6, 6))
        self.emit(events.ModelRequested("local", model, reserved), task, agent)
        if chance.random() < 0.004:
            lost = self.emit(events.ModelFailed("The connection broke.", True), task, agent, after=9)
            if price and chance.random() < 0.3:
                self.emit(
                    events.CostResolved(f"n{lost.seq}", lost.seq, context, 0, 0.002, "Tester", "-", "-")
                )
            self.emit(events.ModelRequested("local", model, reserved), task, agent)
        usage = Usage(context, int(context * chance.choice([0, 0.8, 0.9])), 0, chance.randint(30, 600))
        usd = saved = None
        if price:
            saved = usage.cached_tokens * (price["input"] - price["cacheRead"]) / 1e6
            usd = (context * price["input"] + usage.output_tokens * price["output"]) / 1e6 - saved
        took = chance.randint(400, 9000)
        replied = events.ModelReplied(
            Reply("chat", list(parts), "done", usage), usd, price and "spec", took, saved
        )
        self.emit(replied, task, agent, after=took / 1000)

    def converse(self, task, agent, model, steps, submit=None):
        """Yields between steps, so that conversations can take turns."""
        chance, state = self.chance, self.stored.state
        if model not in state.prefixes:
            self.emit(events.PrefixStored(model, Prefix(model, self.text(150))))
        if task in state.tasks:
            self.emit(events.TaskContinued("The checks failed."), task, agent)
        else:
            self.emit(events.TaskStarted(model, self.text(40)), task, agent)
        for step in range(steps):
            path = f"src/{chance.choice(WORDS)}.py"
            tool, effect, arguments = chance.choice(
                [
                    ("read", "read", {"path": path}),
                    ("search", "read", {"pattern": chance.choice(WORDS)}),
                    ("run", "workspace", {"command": "python3 -m unittest"}),
                ]
            )
            outcome = "error" if chance.random() < 0.1 else "ok"
            if submit and step == steps - 1:
                (tool, arguments), effect, outcome = submit, "read", "submitted"
            self.ask(task, agent, model, 2000 + 700 * step, Part("call", json.dumps(arguments), tool))
            self.emit(events.ToolStarted(0), task, agent)
            took = chance.randint(200, 4000) if tool == "run" else 3
            result = events.ToolFinished(0, effect, outcome, self.text(chance.randint(5, 120)), took)
            self.emit(result, task, agent, after=took / 1000)
            yield
        if not submit:
            self.ask(task, agent, model, 2000 + 700 * steps, Part("text", f"I looked at the {self.text(2)}."))
        self.emit(events.TaskFinished(), task, agent)

    def approve_plan(self, number, plan):
        state, subject = self.stored.state, {"subtasks": plan}
        asked = events.Requested("", f"{number}:plan", "plan", state.started.revision, subject, "0", "")
        asked.at, asked.digest = clock.later(0), requests.seal(state.id, asked)
        asked.id = f"{state.id}-plan-{asked.digest[-6:]}"
        self.emit(asked)
        self.emit(events.RunPaused("Waiting", "NeedsApproval", f"Waits for {asked.id}."))
        self.emit(events.RunClaimed("holder"), after=self.chance.randint(60, 900))
        self.emit(events.Decided(asked.id, "approved", "Tester", "file"))

    def round(self, number, team, model, size):
        """Says whether it went well."""
        chance, tasks = self.chance, {"work": "work"}
        self.emit(events.RoundStarted())
        if team:
            plan = [
                {"id": id, "goal": self.text(8), "role": "implementer"} for id in "ab"[: chance.randint(1, 2)]
            ]
            list(self.converse(f"{number}:plan", "lead", "large", 2, ("submit_plan", {"subtasks": plan})))
            if team == "dev":
                self.approve_plan(number, plan)
            self.emit(events.Planned(plan))
            tasks = {each["id"]: f"{number}/{each['id']}" for each in plan}
        steps = max(1, round(chance.lognormvariate(0, 0.4) * size / len(tasks)))
        working = {id: self.converse(task, f"coder-{model}", model, steps) for id, task in tasks.items()}
        while working:
            if next(working[id := chance.choice(list(working))], "ended"):
                del working[id]
                self.emit(events.Merged(id, {}, []), tasks[id], f"coder-{model}")
        has_passed = chance.random() < 0.8
        self.emit(events.Checked("python3 -m unittest", int(not has_passed), self.text(20), 1500), after=1.5)
        self.emit(events.Verified(1))
        if team and has_passed:
            has_passed = chance.random() < 0.8
            review = {
                "verdict": "approve" if has_passed else "revise",
                "findings": [self.text(9)][has_passed:],
            }
            list(self.converse(f"{number}:review", "critic", "large", 2, ("submit_review", review)))
            self.emit(events.Reviewed(**review), f"{number}:review", "critic")
        return has_passed

    def tell(self, number, key, revision):
        name, team, labels, model = mission_of(number)
        model, agent = ("small", None) if team else (model, f"coder-{model}")
        self.emit(
            events.RunStarted(
                name, 0, {}, revision, f"Do {name}.", team, labels, key, agent=agent, principal="Tester"
            )
        )
        self.emit(events.RunClaimed("holder"))
        if self.chance.random() < 0.01:
            self.emit(events.RunRecovered())
            self.emit(events.AllowanceLost(Spend(50_000, 0.4 if model in PRICES else None)))
        ending = events.RunFinished("Failed", "ChecksFailed", "After 2 rounds, it does not pass.")
        if any(self.round(each, team, model, size=4 + 1.05 * number) for each in (1, 2)):
            branch, commit = f"runner/result/{self.stored.state.id}", self.chance.randbytes(20).hex()
            self.emit(events.Delivered(branch, commit, ["src/slug.py"], {}))
            ending = events.RunFinished("Succeeded", "ChecksPassed", "", f"I looked at the {self.text(2)}.")
        self.emit(ending)

    def stored_files(self):
        state, chain = self.stored.state, self.stored.chain
        return {
            **{path: content for path, content in self.files.items() if content is not None},
            **{tail.path: tail.content for tail in segments.Tail().extended(state.id, self.lines)},
            **spending.files_of(state),
            layout.summary(state.id): records.encode(
                summarize(state, journal=Seal(chain.length, chain.head))
            ),
        }


def runs(count, revisions, *, seed=0, days=90, until=None):
    """Each run's files. They start evenly over the days, and take the revisions in turn."""
    chance, until = random.Random(seed), until or datetime.now(UTC) - timedelta(hours=2)
    for index in range(count):
        number, key = chance.randrange(MISSIONS), f"s{seed}n{index}"
        story = Story(f"job{number}-{key}", chance, until - timedelta(days=days) * (1 - index / count))
        with patch.object(clock, "now", lambda story=story: story.time):
            story.tell(number, key, revisions[index * len(revisions) // count])
        yield story.stored_files()


def store(project, all_files):
    """Adds one commit to the remote's state."""
    command = ["git", "-C", str(project.remote), "fast-import", "--quiet"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=project.env) as importing:
        write = importing.stdin.write
        write(b"commit refs/heads/runner/state\nmark :1\ncommitter runner <runner@localhost> ")
        write(b"%d +0000\ndata 4\nRuns\nfrom refs/heads/runner/state^0\n" % clock.now().timestamp())
        for path, content in (each for files in all_files for each in files.items()):
            write(b"M 100644 inline %b\ndata %d\n%b\n" % (path.encode(), len(content), content))
        write(b"reset refs/runner/guard\nfrom :1\n")
    assert importing.returncode == 0


def fill(project, count, **options):
    """Gives a new project its specs, in three revisions, and a history. Returns the revisions."""
    revisions = []
    for number in range(3):
        project.commit(specs() | {"NOTES.md": f"{number}\n"})
        revisions.append(project.git("rev-parse", "HEAD"))
    project.init()
    store(project, runs(count, revisions, **options))
    return revisions


if __name__ == "__main__":
    made = new_project(Path(sys.argv[1]).resolve())
    fill(made, int(sys.argv[2]))
    print(f"cd {made.path}; export RUNNER_CACHE={made.cache}")
