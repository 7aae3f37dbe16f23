"""`runner verify` passes what runners wrote, and names whatever else is on the state branch."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from runner.run import events, layout
from tests.support.model_server import call
from tests.support.models import in_order, writes
from tests.support.project import mission
from tests.support.state_editor import Editor


def faults(machine, *args):
    found = machine.json("verify", *args, exits=1)["faults"]
    assert all(fault["advice"] for fault in found)
    return [f"{fault['run']} {fault['where'].rpartition('/')[2]}: {fault['problem']}" for fault in found]


@pytest.fixture
def finished(project, ready):
    ready(writes(), mission(checks=["true"]))
    project.runner("reconcile")


@pytest.mark.parametrize("export", sorted(Path(__file__).with_name("released").glob("*.export")))
def test_what_a_release_wrote_passes_before_and_after_this_runner_goes_on(project, export):
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=project.remote, input=export.read_bytes(), check=True
    )
    machine = project.another()
    assert machine.json("verify")["runs"] == 2

    machine.runner("answer", machine.json("approvals")[0]["id"], "Yes.")
    machine.runner("reconcile")

    assert machine.json("verify", "waits")["runs"] == 1
    assert "no run 'other'" in machine.runner("verify", "other", exits=2).stderr


def test_each_file_that_departs_from_its_journal_is_named(project, ready):
    ready(in_order(call("ask_user", question="Which?")), mission(checks=["true"]) | mission("waits"))
    project.runner("reconcile")
    [request] = [each["id"] for each in project.json("approvals") if each["run"] == "job-1"]
    project.runner("answer", request, "That.")
    project.runner("reconcile")
    editor = Editor(project)
    check = editor.path("-check.yaml")

    def changed(ending, old, new):
        return {editor.path(ending): editor.read(ending).replace(old, new)}

    editor.push(
        changed("job-1/run.yaml", "Succeeded", "Failed\nfrom_a_newer_runner: 1")
        | changed(f"{request}.yaml", "That.", "This.")
        | {check: None, check.replace("-check", "-more"): "outcome: passed"}
        | {layout.active("waits-1"): None, "runs/note": "x"}
    )

    assert faults(project) == [
        "None note: It belongs to no run.",
        f"job-1 {request}.yaml: It disagrees with the journal in decided.",
        f"job-1 {Path(check).name}: It is missing.",
        f"job-1 {Path(check).name.replace('check', 'more')}: No event of the journal accounts for it.",
        "job-1 run.yaml: It disagrees with the journal in phase.",
        "waits-1 waits-1.yaml: It is missing.",
    ]
    assert faults(project, "waits") == ["waits-1 waits-1.yaml: It is missing."]


def test_a_journal_that_was_edited_cut_split_or_added_to_is_a_fault(project, ready):
    names = ("cut", "edited", "gap", "stray")
    ready(writes(), {path: each for name in names for path, each in mission(name).items()})
    project.runner("reconcile")
    editor = Editor(project)
    cut, edited, gap, stray = (f"{layout.journal(f'{name}-1')}/00000001.jsonl" for name in names)
    editor.push(
        {
            cut: "".join(editor.read(cut).splitlines(True)[:3]),
            edited: editor.read(edited).replace("Do edited.", "Do harm."),
            gap: None,
            gap.replace("1.jsonl", "3.jsonl"): "".join(editor.read(gap).splitlines(True)[2:]),
            f"{stray}.bak": editor.read(stray),
        }
    )

    assert [fault for fault in faults(project) if "Commit" not in fault] == [
        "cut-1 run.yaml: The journal ends at event 3, not where this says.",
        "edited-1 00000001.jsonl: The chain breaks at event 1.",
        "gap-1 00000003.jsonl: Events 1 to 2, which come before it, are missing.",
        "stray-1 00000001.jsonl.bak: It is no segment of this journal.",
    ]


def test_a_fresh_chain_or_a_deleted_run_shows_in_the_history_until_it_is_accepted(project, finished):
    editor = Editor(project)
    files = editor.rechained("job-1", lambda data: [data])
    rewritten = editor.push(files)
    assert faults(project) == [f"job-1 00000001.jsonl: Commit {rewritten[:12]} rewrote it."]

    deleted = editor.push(dict.fromkeys(editor.clone.git("ls-files", "runs").split()))
    assert faults(project, "job-1")[0] == f"job-1 00000001.jsonl: Commit {deleted[:12]} deleted it."

    project.runner("restore", "--accept", deleted)
    assert len(project.json("verify")["accepted"]) == 2


def test_with_the_remote_away_it_reads_the_cache_or_the_checkout_and_says_what_it_lacks(project, finished):
    whole, shallow, reader, empty = (project.another() for _ in range(4))
    editor = Editor(project)
    editor.push({editor.path("-check.yaml"): None})
    tracking = "runner/state:refs/remotes/origin/runner/state"
    whole.git("fetch", "-q", "--unshallow", "origin", tracking)
    shallow.git("fetch", "-q", "--depth=1", "origin", tracking)
    reader.runner("status")
    project.remote.rename(project.remote.with_name("away"))

    def lacks(machine, *args, exits):
        report = machine.json("verify", *args, exits=exits)
        return report["runs"], [" ".join(line.split()[:3]) for line in report["unchecked"]]

    remote, history, signers = "Whether the remote", "The history before", "Who wrote the"
    assert lacks(project, exits=0) == (1, [remote, signers])
    assert lacks(whole, "--offline", exits=1) == (1, [remote, signers])
    assert lacks(shallow, exits=1) == (1, [remote, history, signers])
    assert lacks(reader, exits=0) == (0, [remote, history, signers, "job-1, whose files"])
    assert "no copy of the state" in empty.runner("verify", exits=3).stderr
