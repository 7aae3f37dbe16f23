"""A contestant that is a script in peers/, run in the peers' own environment."""

import json
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from tests.benchmarks.trial import bytes_in
from tests.benchmarks.wires import WIRES
from tests.benchmarks.workloads import INSTRUCTIONS, goal

HERE = Path(__file__).resolve().parent
VENV = HERE.parents[1] / ".venv-peers"
PYTHON = VENV / "bin/python"


def install_peers():
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, VENV], check=True)
    subprocess.run([*uv, "pip", "sync", "--python", PYTHON, HERE / "peers.txt"], check=True)


@dataclass(frozen=True)
class Peer:
    script: str
    package: str
    durable: bool = True
    wires: tuple = tuple(WIRES)

    def version(self):
        folders = [str(folder) for folder in VENV.glob("lib/*/site-packages")]
        return f"{self.package} {next(iter(distributions(name=self.package, path=folders))).version}"

    def perform(self, trial, workload, base_url):
        state = trial.folder / "state"
        state.mkdir()
        trial.put(workload.inputs())
        task = {
            "base_url": base_url,
            "wire": workload.wire,
            "database": str(state / "state.sqlite"),
            "instructions": INSTRUCTIONS,
            "goals": {job: goal(job) for job in workload.jobs},
            "max_requests": workload.steps + 1,
        }
        cost = trial.measure(PYTHON, HERE / "peers" / self.script, json.dumps(task))
        return cost, {"SQLite": bytes_in(state)} if self.durable else {}

    def outputs(self, trial, job):
        return {
            str(file.relative_to(trial.work)): file.read_text() for file in trial.work.glob(f"out/{job}/*")
        }
