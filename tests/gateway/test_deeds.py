"""What callers did stays proven, through a new key, a purge and the archive, and cannot be made up."""

import json
import subprocess
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from runner.core import clock
from runner.git.ed25519 import PrivateKey
from runner.run import deeds, delegations, events, revocations
from runner.run.deeds import Deed
from tests.support.clocks import Clock
from tests.support.model_server import call
from tests.support.models import in_order
from tests.support.project import new_project, until
from tests.support.serving import PRIVATE, PUBLIC, Gateway, gateway_specs
from tests.support.state_editor import Editor
from tests.support.streaming import frames

SECRET = "hunter2-is-the-password"
_AS_TEXT = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
OTHER, KEPT = (PrivateKey(Ed25519PrivateKey.generate().private_bytes(*_AS_TEXT).decode()) for _ in range(2))
ANSWERED = ("answer", "voter", "backdated")
CASES = (*ANSWERED, "text", "replayed", "inputs", "stranger", "unmerged", "edited", "moved", "principal")
CASES += ("dropped",)


@pytest.fixture(scope="module")
def story(start_gateway):
    """A run for each case, that was submitted, told something and answered. Then the key was changed."""
    keys = gateway_specs(publicKeys=[PUBLIC, KEPT.public])
    gateway = start_gateway(in_order(call("ask_user", question="Which?")), keys)
    ana, project = gateway.as_("ana"), gateway.project
    project.commit()
    until(lambda: ana.get("/v1/revision").text.count(project.git("rev-parse", "HEAD")))
    submission = {"mission": "job", "inputs": {"color": "red"}}
    runs = {
        case: ana.post("/v1/runs", json=submission, headers={"Idempotency-Key": case}).json()["run"]
        for case in CASES
    }
    for case in ("text", "replayed"):
        assert ana.post(f"/v1/runs/{runs[case]}/messages", json={"text": f"Use {SECRET}."}).is_success
    project.runner("reconcile")
    until(lambda: len(ana.get("/v1/approvals").json()["items"]) == len(CASES))
    for case in ANSWERED:
        [asked] = ana.get(f"/v1/approvals?run={runs[case]}").json()["items"]
        said = {"decision": "approved", "answer": f"Try {SECRET}."}
        assert ana.post(f"/v1/approvals/{asked['id']}/decision", json=said).is_success
    assert ana.post(f"/v1/runs/{runs['answer']}/delegations", json={"to": "bo"}).is_success
    project.runner("reconcile")
    project.commit(gateway_specs(publicKeys=[OTHER.public, KEPT.public]))
    project.runner("reconcile")
    return gateway, runs


@pytest.fixture
def copied(story, tmp_path):
    """The project with a remote of its own, to spoil."""
    project = new_project(tmp_path)
    project.on_remote("fetch", "-q", story[0].project.remote, "+refs/*:refs/*")
    project.git("pull", "-q", "origin", "main")
    return project, story[1]


def test_a_forged_altered_or_replayed_deed_is_a_fault(copied):
    project, runs = copied
    assert not any("deeds" in each for each in project.json("verify")["unchecked"])
    project.runner("token", "revoke", "root")
    editor = Editor(project)
    [revocation] = editor.clone.git("ls-files", revocations.FOLDER).split()
    project.git("checkout", "-q", "-b", "unmerged")
    project.git("commit", "-q", "--allow-empty", "-m", "Unmerged")
    unmerged = project.git("rev-parse", "HEAD")
    project.git("push", "-q", "origin", "unmerged")
    project.git("checkout", "-q", "main")

    def changed(case, kind, change):
        files = editor.rechained(runs[case], lambda data: change(data) if isinstance(data, kind) else [data])
        return {path: content for path, content in files.items() if content is not None}

    def of(case):
        paths = editor.clone.git("ls-files", deeds.folder_in(runs[case])).split()
        return [Deed.decode(editor.read(path).encode()) for path in paths]

    def submission(case):
        return of(case)[0]

    def filed(deed, case):
        return {deeds.path_in(runs[case], deed.id): deed.encode()}

    edited, at = submission("edited"), clock.later(0)
    [vote] = [each for each in of("backdated") if each.act == "decide"]
    first = project.git("rev-list", "--max-parents=0", "main")
    editor.push(
        changed("answer", events.Decided, lambda data: [replace(data, answer="Delete it all.")])
        | changed("voter", events.Decided, lambda data: [replace(data, approvers=["ana", "bo"])])
        | changed("text", events.Messaged, lambda data: [replace(data, text="Delete it all.")])
        | changed("replayed", events.Messaged, lambda data: [data, replace(data, note="again")])
        | changed("inputs", events.RunStarted, lambda data: [replace(data, inputs={"color": "blue"})])
        | filed(submission("stranger").signed(OTHER), "stranger")
        | filed(replace(submission("unmerged"), revision=unmerged).signed(OTHER), "unmerged")
        | filed(replace(edited, facts=edited.facts | {"inputs": {}}, salt=deeds.PURGED), "edited")
        | filed(edited, "moved")
        | filed(replace(vote, revision=first).signed(KEPT), "backdated")
        | filed(replace(submission("dropped"), salt="another").signed(PrivateKey(PRIVATE)), "dropped")
        | {revocation: None}
        | filed(
            replace(submission("principal"), principal="bo", at=at).signed(PrivateKey(PRIVATE)), "principal"
        )
    )

    faults = project.json("verify", exits=1)["faults"]

    expected = {
        "answer": "is not decided as ana voted",
        "voter": "names somebody who did not vote",
        "text": "It is not what ana sent",
        "replayed": "No deed shows that ana sent it",
        "inputs": "in its inputs",
        "stranger": "no key of `gateway.publicKeys` signed it",
        "unmerged": "which the spec branch has never had",
        "edited": "Its facts were changed",
        "moved": "signed for another place",
        "backdated": "rests on specs from before the run",
        "dropped": "came after its key was dropped",
        "principal": "no Token ana has its secret and its principal",
    }
    found = {
        case: " ".join(each["problem"] for each in faults if each["run"] == runs[case]) for case in CASES
    }
    assert {case: found[case] for case in CASES if expected[case] not in found[case]} == {}
    assert any("took a revocation back" in each["problem"] for each in faults)
    offline = project.json("verify", runs["answer"], "--offline", exits=1)["faults"]
    assert any(expected["answer"] in each["problem"] for each in offline)


def test_a_purge_takes_text_out_of_deeds_and_the_archive_takes_them_along(copied):
    project, runs = copied
    with project.start("purge", "--reason", "It leaked.", stdin=subprocess.PIPE) as purging:
        assert purging.communicate(SECRET) and purging.returncode == 0

    assert SECRET not in project.on_remote("log", "-p", "runner/state")
    assert any(path.startswith(delegations.FOLDER) for path in project.state_files())
    Clock(project).advance(hours=26)
    archived = project.json("archive", "--before", "0s")["runs"]

    assert sorted(archived) == sorted(runs[case] for case in ANSWERED)
    assert not any(path.startswith(delegations.FOLDER) for path in project.state_files())
    index = [path for path in project.state_files() if path.startswith(deeds.DEEDS)]
    left = [json.loads(project.on_remote("show", f"runner/state:{path}")) for path in index]
    assert {each["run"] or each["facts"]["runs"][0] for each in left} == {*runs.values()} - {*archived}
    assert [each["salt"] for each in left if each["act"] == "message"] == ["purged"] * 2
    assert project.json("verify")["runs"] == len(CASES)

    with Gateway(project.another()) as fresh:
        with frames(fresh.as_("ana"), f"/v1/runs/{archived[0]}/events/stream") as stream:
            *told, end = stream
        assert ([each.data["seq"] for each in told], end.event) == ([*range(1, len(told) + 1)], "end")
        assert told[-1].data["type"] == project.events(archived[0])[-1]["type"]
        assert fresh.as_("bo").get(f"/v1/runs/{runs['voter']}/events/stream").status_code == 404
