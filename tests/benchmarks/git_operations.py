"""What an operation of the `git` tool costs, against `git status` and the bare git command.

python -m tests.benchmarks.git_operations [--files 50000] [--rounds 5] [--operations 600]
"""

import argparse
import json
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import yaml
from large import finished_calls, make_remote, path_of, quieten

from tests.benchmarks.ours import RUNNER
from tests.benchmarks.report import table
from tests.support.model_server import ModelServer, call
from tests.support.project import crew, mission
from tests.support.versioning import WAIVED, WITH_GIT, commit_all, git, scripted

ALLOWED_STATUSES = 3
HISTORY = 16  # commits to bisect
PARTS = 5


class Race:
    """The same steps for the tool and for git. Each is a call, and a command that does the same."""

    def __init__(self, trial, rounds):
        self._trial, self._rounds = trial, range(rounds)
        self._good = self._head()
        for number in range(HISTORY):
            self._commit(100 + number)
        self._sides, self._nexts = (self._branch(name, at) for name, at in (("side", 200), ("next", 300)))

    def steps(self):
        for number in self._rounds:
            kept, stashed = path_of(number), path_of(400 + number)
            yield _both(f"echo more | tee -a {kept} {stashed}")
            yield git("status"), "git status"
            yield git("log"), "git log -20"
            yield git("diff"), "git diff"
            listed = yield git("hunks", paths=[kept]), f"git diff {kept} > ../patch"
            yield git("hunk_stage", hunks=_ids(listed)), "git apply --cached ../patch"
            yield git("commit", message="More"), "git commit -m More"
            made = yield git("stash_create", message="Rest"), "git stash push -u -m Rest"
            yield git("cherry_pick_start", commits=[side := self._sides[number]]), f"git cherry-pick {side}"
            yield git("rebase_start", onto=(onto := self._nexts[number])), f"git rebase {onto}"
            yield git("bisect_start", good=self._good), f"git bisect start HEAD {self._good}"
            yield git("bisect_good"), "git bisect good"
            yield git("bisect_run", recipe="passes"), "git bisect run true"
            yield git("bisect_reset"), "git bisect reset"
            yield git("stash_pop", stash=made and made["stash"]), "git stash pop"
            listed = yield git("hunks", action="revert"), "git diff > ../patch"
            yield git("hunk_revert", hunks=_ids(listed)), "git apply -R ../patch"
            yield git("worktree_create", name=f"w{number}"), f"git worktree add --detach ../w{number}"
            yield git("worktree_remove", name=f"w{number}"), f"git worktree remove ../w{number}"

    def by_tool(self):
        """A command follows each call, since the index that commands see is written only then."""
        steps, result = self.steps(), None
        for _ in self.steps():
            result = yield steps.send(result)[0]
            yield call("run", command="true")

    def by_git(self):
        for _, command in self.steps():
            started = time.perf_counter()
            self._trial.run("sh", "-c", command)
            yield (time.perf_counter() - started) * 1000

    def _head(self):
        return self._trial.run("git", "rev-parse", "HEAD").stdout.decode().strip()

    def _commit(self, number):
        self._trial.put({path_of(number): "changed\n"})
        self._trial.run("git", "commit", "-m", "Change", path_of(number))
        return self._head()

    def _branch(self, name, first_file):
        self._trial.run("git", "checkout", "-b", name)
        commits = [self._commit(first_file + number) for number in self._rounds]
        self._trial.run("git", "push", "origin", name, "main")
        self._trial.run("git", "checkout", "main")
        return commits


def _both(command):
    return call("run", command=command), command


def _ids(listed):
    return listed and [hunk["id"] for hunk in listed["hunks"]]


def prepared(folder, files, server):
    trial = make_remote(Path(tempfile.mkdtemp(dir=folder)), files, [], agent="coder")
    agent = WITH_GIT | {"maxSteps": 10**5, "contextWindow": 10**8}
    job = mission(budget={"usd": 10**6, "tokens": 10**12}, workspace={"git": {"recipes": {"passes": "true"}}})
    specs = [*crew(server, agent=agent), *WAIVED.values(), *job.values()]
    trial.put({"specs/all.yaml": yaml.safe_dump_all(specs)})
    trial.run("git", "commit", "-am", "Specs")
    trial.run("git", "push")
    return trial


def timed_calls(trial):
    """The operation of each call, or `run`, and its milliseconds by the journal."""
    quieten()
    trial.run(RUNNER, "reconcile")
    finished_calls(trial)
    query = "SELECT coalesce(arguments->>'operation', tool) AS name, duration_ms FROM tool_calls ORDER BY seq"
    rows = json.loads(trial.run(RUNNER, "sql", query, "--format", "json").stdout)
    return [(row["name"], row["duration_ms"]) for row in rows]


def against_git(folder, files, rounds):
    with ModelServer(scripted(lambda: race.by_tool())) as server:
        race = Race(trial := prepared(folder, files, server), rounds)
        calls = timed_calls(trial)
    quieten()
    trial.run("git", "status")  # refreshes the index
    samples = defaultdict(list)
    for (name, own), (_, following), bare in zip(calls[::2], calls[1::2], race.by_git(), strict=True):
        samples[name].append((own, following, bare))
    medians = {name: [*map(median, zip(*each, strict=True))] for name, each in samples.items()}
    command, status = medians.pop("run")[1], medians["status"][2]
    rows, ratios = [], []
    for name, (own, following, bare) in medians.items():
        later, limit = max(following - command, 0), ALLOWED_STATUSES * status + bare
        ratios.append((own + later) / limit)
        times = {"the call": own, "added to the next command": later, "git": bare, "limit": limit}
        cells = {title: f"{each:,.0f} ms" for title, each in times.items()}
        rows.append({"operation": f"`{name}`"} | cells | {"of the limit": f"{ratios[-1]:.0%}"})
    print(table(f"{files:,} files, medians of {rounds}", rows), flush=True)
    return max(ratios) <= 1


def along_a_run(folder, operations):
    def agent():
        for number in range(operations // 2):
            yield call("write", path=f"new/{number % 10}", content=f"{number}\n")
            yield from commit_all(f"Step {number}")

    with ModelServer(scripted(agent)) as server:
        calls = timed_calls(prepared(folder, 500, server))
    size, rows = len(calls) // PARTS, []
    for part in range(PARTS):
        row = {"earlier operations": f"from {part * operations // PARTS:,}"}
        for name in ("hunks", "hunk_stage", "commit"):
            times = [took for each, took in calls[part * size : (part + 1) * size] if each == name]
            row[f"`{name}`"] = f"{median(times):.0f} ms ({min(times)})"
        rows.append(row)
    print(table("Along one run: the median, and the fastest", rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--operations", type=int, default=600)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        is_within = not options.rounds or against_git(folder, options.files, options.rounds)
        if options.operations:
            along_a_run(folder, options.operations)
    sys.exit(0 if is_within else "An operation costs more than its limit.")
