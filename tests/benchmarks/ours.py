"""`runner` as a contestant: specs in a clone, state and results pushed to a bare remote."""

import io
import json
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

import yaml

from tests.benchmarks.trial import Failed, bytes_in
from tests.benchmarks.workloads import INSTRUCTIONS, goal

RUNNER = Path(sys.executable).with_name("runner")
GIT_CONFIG = "[user]\nname = Bench\nemail = bench@example.invalid\n[init]\ndefaultBranch = main\n"


PROVIDERS = {
    "chat": {"type": "openai", "api": "chat"},
    "responses": {"type": "openai", "api": "responses"},
    "messages": {"type": "anthropic"},
    "gemini": {"type": "google"},
}


class Runner:
    wires = tuple(PROVIDERS)

    def version(self):
        return f"gitops-runner {version('gitops-runner')}"

    def perform(self, trial, workload, base_url):
        remote = make_repository(trial, workload, base_url)
        trial.run(RUNNER, "init", RUNNER_CACHE=str(trial.folder / "init-cache"))
        before = bytes_in(remote)
        trial.env["RUNNER_CACHE"] = str(trial.folder / "cache")
        cost = trial.measure(RUNNER, "reconcile")

        # A new cache, so that only what was pushed counts.
        status = trial.run(RUNNER, "status", "--json", RUNNER_CACHE=str(trial.folder / "status-cache"))
        phases = {row["name"]: row["phase"] for row in json.loads(status.stdout) if row["kind"] == "Mission"}
        if unfinished := {job: phases.get(job) for job in workload.jobs if phases.get(job) != "Succeeded"}:
            raise Failed(f"These missions did not succeed: {unfinished}")
        state = _files(trial, "refs/heads/runner/state")
        return cost, {
            "state files": sum(map(len, state.values())),
            "remote growth": bytes_in(remote) - before,
        }

    def outputs(self, trial, job):
        files = _files(trial, f"refs/heads/runner/result/{job}-1", "out")
        return {path: content.decode() for path, content in files.items()}


def make_repository(trial, workload, base_url):
    remote = trial.folder / "remote.git"
    (trial.folder / ".gitconfig").write_text(GIT_CONFIG)
    trial.run("git", "init", "--bare", remote)
    trial.run("git", "clone", remote, ".")
    trial.put(workload.inputs() | dict(_specs(workload, base_url)))
    trial.run("git", "add", ".")
    trial.run("git", "commit", "--message", "Add the specs")
    trial.run("git", "push", "origin", "main")
    return remote


def _specs(workload, base_url):
    prices = {"bench": {"input": 1, "output": 4}}
    url = f"{base_url}/{'v1beta' if workload.wire == 'gemini' else 'v1'}"
    yield _spec("Settings", "default", maxRuns=200)
    yield _spec("Provider", "local", **PROVIDERS[workload.wire], baseUrl=url, prices=prices)
    # The peers never shorten their history, so the window is one that ours never fills.
    limits = {"maxSteps": 2 * workload.steps + 10, "contextWindow": 2_000_000}
    yield _spec("Agent", "worker", model="local/bench", instructions=INSTRUCTIONS, **limits)
    for job in workload.jobs:
        yield _spec("Mission", job, agent="worker", goal=goal(job), budget={"usd": 1000, "tokens": 10**10})


def _spec(kind, name, **spec):
    document = {"apiVersion": "runner/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    return f"specs/{name}.yaml", yaml.safe_dump(document, sort_keys=False)


def _files(trial, ref, *paths):
    archive = trial.run("git", "--git-dir", trial.folder / "remote.git", "archive", ref, *paths).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}
