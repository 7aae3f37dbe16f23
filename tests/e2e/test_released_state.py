"""State that a release wrote still opens. Each file in `released` is a remote, as git exports it."""

import subprocess
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "export", sorted(Path(__file__).with_name("released").glob("*.export")), ids=lambda path: path.stem
)
def test_its_history_reads_nothing_runs_again_and_a_waiting_run_goes_on(project, export):
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=project.remote, input=export.read_bytes(), check=True
    )
    machine = project.another()

    machine.runner("answer", machine.json("approvals")[0]["id"], "Yes.")
    machine.runner("reconcile")

    assert machine.sql("select run, reason, problem, cost_usd > 0 as priced from runs order by run") == [
        {"run": run, "reason": "ChecksPassed", "problem": None, "priced": True}
        for run in ("done-1", "waits-1")
    ]
    assert machine.result("waits-1", "before") == "kept"
    assert "approved by" in machine.runner("show", "done-1").stdout
