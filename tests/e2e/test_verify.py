"""`runner verify` passes what runners wrote, and names whatever else is on the state branch."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from runner.run import events, layout
from tests.e2e.test_state import sealed
from tests.support.model_server import ModelServer, call
from tests.support.models import in_order, writes
from tests.support.needs import need
from tests.support.project import crew, mission, new_project, spec
from tests.support.state_editor import BRANCH, GUARD, Editor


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

    deleted = editor.push(dict.fromkeys(editor.clone.git("ls-files", "runs", "lessons").split()))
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
    assert lacks(reader, exits=0) == (0, [remote, history, signers, "The runs, since"])
    assert "no copy of the state" in empty.runner("verify", exits=3).stderr


def test_an_event_from_a_newer_runner_is_named_as_unchecked_and_hides_no_break(project, finished):
    editor = Editor(project)
    journal = editor.read(".jsonl")
    last = json.loads(journal.splitlines()[-1])
    header = f'{{"seq":{last["seq"] + 1},"time":"{last["time"]}","type":"from_the_future"'
    line = sealed(last["hash"], header, "{}", "00") + "\n"
    summary = yaml.safe_load(editor.read("run.yaml"))
    summary["journal"] = {"events": last["seq"] + 1, "hash": json.loads(line)["hash"]}
    editor.push({editor.path(".jsonl"): journal + line, editor.path("run.yaml"): summary})
    assert "a newer runner's events mean, in job-1" in project.runner("verify").stdout

    editor.push({editor.path(".jsonl"): journal + line + line})
    assert faults(project) == [f"job-1 00000001.jsonl: The chain breaks at event {last['seq'] + 2}."]


@pytest.mark.parametrize("place", ["the checkout", "another repository"])
def test_a_state_that_is_not_on_origin_is_verified_and_restored(tmp_path, serve, place):
    project, home = new_project(tmp_path, with_remote=False), tmp_path / "state.git"
    files = {"specs/crew.yaml": crew(serve(writes())), **mission()}
    if place == "the checkout":
        home = project.path
    else:
        project.git("init", "-q", "--bare", str(home))
        files["specs/settings.yaml"] = spec("Settings", "default", stateRemote=str(home))
    project.commit(files)
    project.init()
    project.runner("reconcile")
    project.git("update-ref", "-d", BRANCH, cwd=home)

    assert "was deleted" in project.runner("verify", exits=1).stdout
    project.runner("restore")
    assert project.json("verify", "--offline")["runs"] == 1


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    """A real run. Its deploy is approved by a signature, is killed, is said not to have happened, and works.

    Then it notifies, which needs no approval.
    """
    need("ssh-keygen")
    folder = tmp_path_factory.mktemp("deployed")
    project, key = new_project(folder), folder / "ana"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    project.git("config", "gpg.format", "ssh")
    project.git("config", "user.signingkey", str(key))
    dies_once = f"mkdir {folder}/tried && sleep 60; echo deployed"
    signers = {"ana": [key.with_suffix(".pub").read_text()]}
    rules = [
        spec("Tool", "deploy", description="Deploy.", command=["sh", "-c", dies_once], timeout="2s"),
        spec("Tool", "notify", description="Notify.", command=["true"], approval="never"),
        spec("Policy", "who", approvals=[{"match": {"type": "action"}, "from": ["ana"]}], signers=signers),
    ]
    with ModelServer(in_order(call("deploy", version="1"), call("notify"))) as server:
        agents = crew(server, agent={"tools": ["deploy", "notify"]})
        project.commit({"specs/crew.yaml": agents, "specs/rules.yaml": rules, **mission()})
        project.init()
        for options in ([], ["--not-happened"]):
            project.runner("reconcile")
            project.runner("approve", project.json("approvals")[0]["id"], *options)
        project.runner("reconcile")
    assert project.status("job")[0] == "Succeeded"
    return project


def test_real_effects_pass_and_are_held_against_their_specs_where_those_are_at_hand(deployed):
    machine = deployed.another()
    machine.git("fetch", "-q", "origin", "runner/state:refs/remotes/origin/runner/state")
    assert "against their specs" in machine.runner("verify", "--offline").stdout

    report = machine.json("verify")

    assert (report["effects"], len(report["unchecked"])) == (3, 1)
    assert "against their specs" not in machine.runner("verify", "--offline").stdout


def where(kind, only=lambda data: True, **fields):
    return lambda data: [replace(data, **fields) if isinstance(data, kind) and only(data) else data]


def without(*kinds):
    return lambda data: [] if isinstance(data, kinds) else [data]


def twice(kind, **fields):
    return lambda data: [data, replace(data, **fields)] if isinstance(data, kind) else [data]


def first_approval_again():
    approvals = []

    def change(data):
        if not (isinstance(data, events.EffectIntended) and data.tool == "deploy"):
            return [data]
        approvals.append(data.approval)
        return [replace(data, approval=approvals[0])]

    return change


Intended, Settled = events.EffectIntended, events.EffectSettled
FORGERIES = {
    "with other arguments than": where(Intended, arguments={"version": "2"}),
    "is not the Tool of revision": where(Intended, lambda data: data.tool == "notify", definition={}),
    "with no approval, although revision": where(Intended, approval=None),
    "had not been approved": where(events.Decided, decision="rejected"),
    "needs the review, signature or vote of ana": where(events.Decided, approvers=["bo"]),
    "does not cover what it asks": where(events.Requested, nonce="other"),
    "asked for another step": where(Intended, step="work/9/0"),
    "does not say that this call had not happened": where(events.Decided, happened=True),
    "which does not say so": where(Settled, lambda data: data.decision, outcome="done"),
    "may have happened": twice(Intended, id="second"),
    "on the approval that the effect": first_approval_again(),
    "an intent that was used up": twice(events.EffectStarted),
    "succeeded with no intent": without(Intended, events.EffectStarted, Settled),
}


@pytest.mark.parametrize("complaint", FORGERIES)
def test_a_journal_that_breaks_a_rule_of_effects_is_a_fault_however_well_it_is_chained(deployed, complaint):
    good, editor = deployed.refs()[BRANCH], Editor(deployed)
    try:
        editor.push(editor.rechained("job-1", FORGERIES[complaint]))
        found = faults(editor.clone)
    finally:
        for ref in (BRANCH, GUARD):
            deployed.on_remote("update-ref", ref, good)
    assert [fault for fault in found if fault.startswith("job-1 event") and complaint in fault], found
