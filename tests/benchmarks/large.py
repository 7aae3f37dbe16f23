"""A large repository as a workspace: a team's pass against git, and what one step costs. For Linux.

python -m tests.benchmarks.large [--files 50000] [--sizes 500 5000 50000] [--repeats 3]
"""

import argparse
import ctypes
import json
import os
import resource
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from statistics import median

import yaml
from workspaces import path_of, sources

from tests.benchmarks.ours import GIT_CONFIG, RUNNER
from tests.benchmarks.report import table
from tests.benchmarks.trial import Failed, Trial

SUBTASKS = "abcd"
COMMANDS = 3
PR_SET_CHILD_SUBREAPER = 36
# For some seconds, ext4 without a journal steps over each inode that was freed, whoever freed it.
QUIET_SECONDS = 6


def make_remote(folder, count, script, **mission):
    """One commit, so that no history makes git's clone slow."""
    members = [{"agent": "coder", "role": "implementer"}, {"agent": "coder", "role": "reviewer"}]
    prices = {"m": {"input": 0, "output": 0}}
    specs = [
        ("Provider", "fake", {"type": "scripted", "script": "replies.yaml", "prices": prices}),
        ("Agent", "coder", {"model": "fake/m", "maxSteps": 2000, "contextWindow": 10**7}),
        ("Team", "dev", {"lead": "coder", "members": members, "planMode": "auto", "maxParallel": 4}),
        ("Mission", "job", {"goal": "Do it.", "budget": {"usd": 1, "tokens": 10**9}, **mission}),
    ]
    documents = [
        {"apiVersion": "runner/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
        for kind, name, spec in specs
    ]
    files = {"specs/all.yaml": yaml.safe_dump_all(documents), "replies.yaml": json.dumps(script)}
    files |= {".gitignore": "*.o\n", **dict(sources(count))}
    stream = "commit refs/heads/main\ncommitter Bench <bench@example.invalid> 1 +0000\ndata 0\n" + "".join(
        f"M 100644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items()
    )
    trial = Trial(folder)
    (folder / ".gitconfig").write_text(GIT_CONFIG)
    trial.run("git", "init", "--bare", remote := folder / "remote.git")
    importing = ["git", "fast-import", "--quiet"]
    subprocess.run(importing, cwd=remote, env=trial.env, input=stream.encode(), check=True)
    trial.run("git", "clone", "--no-checkout", remote.as_uri(), ".")
    trial.run("git", "checkout", "main")
    trial.run(RUNNER, "init", RUNNER_CACHE=str(folder / "init-cache"))
    trial.env["RUNNER_CACHE"] = str(folder / "cache")
    return trial


def calls(steps):
    return [*({"call": {tool: arguments}} for tool, arguments in steps), {"say": "Done."}]


def team_script():
    def work(path):
        yield "read", {"path": path}
        yield "edit", {"path": path, "old": "VALUE = 0", "new": "VALUE = 1"}
        for number in range(COMMANDS):
            yield "run", {"command": f"cp {path} {path}.o && echo 'ran {number}' >> {path}"}

    plan = [{"id": id, "role": "implementer", "goal": f"Do part {id}."} for id in SUBTASKS]
    return [
        {"when": "Plan the mission", "replies": [{"call": {"submit_plan": {"subtasks": plan}}}]},
        {"when": "Judge whether", "replies": [{"call": {"submit_review": {"verdict": "approve"}}}]},
        *({"when": f"Do part {id}.", "replies": calls(work(path_of(n)))} for n, id in enumerate(SUBTASKS)),
    ]


def finished_calls(trial):
    events = [json.loads(line) for line in trial.run(RUNNER, "logs", "job-1", "--json").stdout.splitlines()]
    finished = [event for event in events if event["type"] == "tool_finished"]
    if failed := [event for event in finished if event["data"]["outcome"] != "ok"]:
        raise Failed(f"A step went wrong: {failed[0]}")
    return finished


@contextmanager
def timed(costs):
    """Adds the seconds on the clock, and those of the processes that ended meanwhile."""

    def now():
        return time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = now()
    yield
    costs.append([after - start for start, after in zip(before, now(), strict=True)])


def quieten():
    os.sync()
    time.sleep(QUIET_SECONDS)


def by_runner(trial, done, tidied):
    with timed(tidied):
        with timed(done):
            trial.run(RUNNER, "reconcile")
        with suppress(ChildProcessError):
            while os.wait():
                pass
    result = trial.run("git", "-C", "../remote.git", "diff", "main", "runner/result/job-1").stdout.decode()
    if not result.count("+VALUE = 1") == result.count(f"+ran {COMMANDS - 1}") == len(SUBTASKS):
        raise Failed(f"The result lacks changes:\n{result}")


def by_git(trial, done, tidied):
    def side_by_side(commands):
        started = [subprocess.Popen(each, cwd=trial.folder / "git", env=trial.env) for each in commands]
        if {process.wait() for process in started} != {0}:
            raise Failed(f"One of these failed: {commands}")

    with timed(tidied):
        with timed(done):
            trial.run("git", "clone", (trial.folder / "remote.git").as_uri(), "../git")
            for id in SUBTASKS:
                trial.run("git", "-C", "../git", "worktree", "add", "--detach", "--no-checkout", f"../{id}")
            side_by_side([["git", "-C", f"../{id}", "reset", "--quiet", "--hard"] for id in SUBTASKS])
        side_by_side([["rm", "-rf", f"../{name}"] for name in [*SUBTASKS, "git/src"]])


def pass_table(folder, count, repeats):
    contestants = {"runner": (by_runner, [], []), "`git clone` and 4 work trees": (by_git, [], [])}
    check = " && ".join(f"grep -q 'ran 0' {path_of(n)} && ! test -e {path_of(n)}.o" for n in range(4))
    for _ in range(repeats):
        trial = make_remote(
            Path(tempfile.mkdtemp(dir=folder)), count, team_script(), team="dev", checks=[check]
        )
        for perform, done, tidied in contestants.values():
            quieten()
            perform(trial, done, tidied)

    def cell(costs, index):
        values = [cost[index] for cost in costs]
        return f"{median(values):.2f} s ({min(values):.2f} to {max(values):.2f})"

    rows = [
        {"": name, "time": cell(done, 0), "CPU": cell(done, 1)}
        | {"time until the folders are gone": cell(tidied, 0), "CPU until then": cell(tidied, 1)}
        for name, (_, done, tidied) in contestants.items()
    ]
    return table(f"{count:,} files, 4 parallel subtasks of {COMMANDS} commands, and a check", rows)


STEPS = {
    "`read`": [("read", {"path": path_of(n)}) for n in range(100)],
    "`edit`": [("edit", {"path": path_of(n), "old": "VALUE = 0", "new": "VALUE = 1"}) for n in range(100)],
    "`write`": [("write", {"path": f"new/{n}.py", "content": "text"}) for n in range(100)],
    "`run`": [("run", {"command": f"echo more >> {path_of(n)}; touch new/{n}.o"}) for n in range(30)],
    "`read` on disk": [("read", {"path": path_of(n)}) for n in range(100, 200)],
    "`write` on disk": [("write", {"path": f"other/{n}.py", "content": "text"}) for n in range(100)],
    "`read` a folder": [("read", {"path": f"src/0/{n}"}) for n in range(30)],
    "`search` a folder": [("search", {"pattern": "absent", "path": f"src/0/{n}"}) for n in range(30)],
    "`search` all": [("search", {"pattern": f"absent {n}"}) for n in range(4)],
}


def step_row(folder, count):
    """From one result to the next in the journal. The first of a kind pays for what is built once."""
    script = [{"replies": calls(step for steps in STEPS.values() for step in steps)}]
    trial = make_remote(Path(tempfile.mkdtemp(dir=folder)), count, script, agent="coder")
    quieten()
    trial.run(RUNNER, "reconcile")
    times = (datetime.fromisoformat(event["time"]).timestamp() for event in finished_calls(trial))
    row = {"files": f"{count:,}"}
    for name, steps in STEPS.items():
        first, *_, last = (next(times) for _ in steps)
        row[name] = f"{(last - first) / (len(steps) - 1) * 1000:.1f} ms"
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--sizes", type=int, nargs="*", default=[500, 5000, 50_000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    # The runner leaves the removal of large folders to processes that outlive it. They count too.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryDirectory() as folder:
        if options.repeats:
            print(pass_table(folder, options.files, options.repeats), flush=True)
        if options.sizes:
            print(table("One step", [step_row(folder, count) for count in options.sizes]))
