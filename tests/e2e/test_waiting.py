"""Waiting for a person."""

import pytest

from tests.support.model_server import call, say
from tests.support.models import Gate, in_order, plan_of, subtask_of, team, writes
from tests.support.project import crew, mission, new_project, spec, until

TEAM = mission(team="dev")
ASKS = in_order(call("ask_user", question="Which one?\nThe first: no"))


def only_request(project):
    [request] = project.json("approvals")
    return request


def merge_branch(project, request, edit=lambda text: text):
    """As a person would, with plain git."""
    project.git("fetch", "-q", "origin", request["branch"])
    project.git("merge", "-q", "--no-ff", "--no-edit", "FETCH_HEAD")
    path = f"specs/approvals/{request['id']}.yaml"
    assert project.git("diff", "--name-only", "HEAD^", "HEAD") == path
    (project.path / path).write_text(edit((project.path / path).read_text()))
    project.commit()


def test_a_manual_plan_waits_until_its_branch_is_merged(project, ready):
    server = ready(team(plan_of("a"), a=writes()), TEAM, planMode="manual")
    assert "Waiting (NeedsApproval)" in project.runner("reconcile").stdout
    request, refs = only_request(project), project.refs()
    assert (request["type"], request["subject"]["subtasks"][0]["goal"]) == ("plan", "Do a.")
    assert "Do a." in project.runner("approvals").stdout
    assert "lease" not in project.state_file("run.yaml")
    project.runner("reconcile")
    assert (project.refs(), len(server.requests)) == (refs, 1)

    merge_branch(project, request)
    project.another().runner("reconcile")

    assert project.changed("job-1") == ["f0.txt"]
    assert project.sql("select decision, decided_by from approvals") == [
        {"decision": "approved", "decided_by": "Tester <tester@example.com>"}
    ]
    assert f"refs/heads/{request['branch']}" not in project.refs()
    project.runner("validate")


def test_an_approval_that_shows_something_else_decides_nothing(project, ready):
    server = ready(team(plan_of("a"), a=writes()), TEAM, planMode="manual")
    project.runner("reconcile")
    request = only_request(project)
    merge_branch(project, request, lambda text: text.replace("Do a.", "Do nothing."))

    assert "`subject` differs" in project.runner("reconcile", exits=1).stderr
    assert (only_request(project)["id"], len(server.requests)) == (request["id"], 1)
    assert "Do a." in project.on_remote("show", f"{request['branch']}:specs/approvals/{request['id']}.yaml")

    project.runner("approve", request["id"])
    assert "approved already" in project.runner("reject", request["id"], exits=2).stderr
    project.runner("reconcile")
    assert project.status("job")[0] == "Succeeded"


def test_a_rejected_plan_goes_back_with_the_reason_and_the_next_needs_its_own_approval(project, ready):
    server = ready(team(plan_of("a"), a=writes()), TEAM, planMode="manual")
    project.runner("reconcile")
    first = only_request(project)

    project.runner("reject", first["id"], "--reason", "Too timid.")
    project.runner("reconcile")

    assert "Too timid." in server.requests[1].prompts[-1]
    second = only_request(project)
    assert (second["subject"], second["id"] != first["id"]) == (first["subject"], True)
    assert "not a question" in project.runner("answer", second["id"], "Yes", exits=2).stderr
    assert "No request" in project.runner("approve", first["id"], exits=2).stderr


@pytest.mark.parametrize(("typed", "told"), [("answer: no", "no"), ("answer: ''", "skipped the question")])
def test_a_question_is_answered_or_skipped_in_its_file(project, ready, typed, told):
    server = ready(ASKS, mission())
    project.runner("reconcile")
    merge_branch(project, only_request(project), lambda text: text.rpartition("answer:")[0] + typed + "\n")
    project.runner("reconcile")
    assert told in server.requests[1].results[0]


def test_with_no_remote_a_decision_commits_its_one_file(tmp_path, serve):
    project, server = new_project(tmp_path, with_remote=False), serve(ASKS)
    project.commit({"specs/crew.yaml": crew(server), **mission()})
    project.init()
    project.runner("reconcile")
    project.write({"staged": "x"})
    project.git("add", "staged")
    id = only_request(project)["id"]

    project.runner("answer", id, "Refused by git.", exits=3, env={"GIT_AUTHOR_NAME": ""})
    assert project.git("status", "--porcelain") == "A  staged"
    project.runner("answer", id, "The second.")
    assert f"{id} was approved" in project.runner("status").stdout
    project.runner("reconcile")

    assert project.git("show", "--format=", "--name-only") == f"specs/approvals/{id}.yaml"
    assert project.git("status", "--porcelain") == "A  staged"
    assert server.requests[1].results == ["The second."]


def test_where_the_branch_is_protected_the_way_by_pull_request_is_named(project, ready):
    ready(ASKS, mission())
    project.runner("reconcile")
    hook = project.remote / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    request = only_request(project)
    assert request["branch"] in project.runner("approve", request["id"], exits=3).stderr


def test_other_subtasks_go_on_and_an_answer_reaches_a_run_in_progress(project, ready):
    gate = Gate(writes(2), step=1)
    settings = {"specs/settings.yaml": spec("Settings", "default", lease="6s")}
    server = ready(team(plan_of("asks", "works"), asks=ASKS, works=gate), TEAM | settings, maxParallel=1)
    with project.start("reconcile") as process:
        gate.reached()
        [request] = until(lambda: project.json("approvals"))
        project.runner("answer", request["id"], "The second.")
        until(lambda: project.events("job", "decided"))
        gate.open()
        stdout, _ = process.communicate()

    assert "job-1: Succeeded" in stdout
    assert [r.results for r in server.requests if subtask_of(r) == "asks"][-1] == ["The second."]
    assert "They answered: The second." in server.requests[-1].prompts[0]


@pytest.mark.parametrize(
    "path", [".github/workflows/ci.yml", "specs/approvals/forged.yaml", ".runner/specs/a.yaml"]
)
def test_a_change_to_ci_or_specs_is_delivered_only_after_approval(project, ready, path):
    ready(in_order(call("write", path=path, content="sneaky: true\n#\0\n")), mission("yes") | mission("no"))
    project.runner("reconcile")
    assert not [ref for ref in project.refs() if "/result/" in ref]
    requests = {request["run"]: request for request in project.json("approvals")}
    assert "+sneaky: true" in requests["yes-1"]["subject"]["arguments"]["diff"]

    project.runner("approve", requests["yes-1"]["id"])
    project.runner("reject", requests["no-1"]["id"])
    project.runner("reconcile", exits=1)

    assert [ref for ref in project.refs() if "/result/" in ref] == ["refs/heads/runner/result/yes-1"]
    assert project.status("no")[:2] == ("Failed", "DeliveryRejected")


def test_what_is_too_large_to_show_is_not_delivered(project, ready):
    ready(in_order(call("write", path=".ci/run", content="harmless\n" * 40_000)), mission())
    project.runner("reconcile", exits=1)
    assert project.status("job")[:2] == ("Failed", "RequestTooLarge")


def test_without_a_sandbox_each_command_needs_its_own_approval(project, ready, tmp_path):
    trace = tmp_path / "trace"
    command = call("run", command=f"echo ran >> {trace}")
    settings = {"specs/settings.yaml": spec("Settings", "default", sandbox="ask")}
    server = ready(
        in_order(command, command, say("Done.")), settings | mission(checks=[f"echo checked >> {trace}"])
    )

    seen = []
    for decision in ("approve", "reject", "approve"):
        project.runner("reconcile")
        request = only_request(project)
        seen.append((request["subject"]["tool"], trace.exists() and trace.read_text()))
        project.runner(decision, request["id"])
    project.runner("reconcile")

    assert seen == [("run", False), ("run", "ran\n"), ("checks", "ran\n")]
    assert trace.read_text() == "ran\nchecked\n"
    assert "refused" in server.requests[2].results[1]


def test_settings_can_opt_out_of_the_sandbox_by_name(project, ready, tmp_path):
    settings = {"specs/settings.yaml": spec("Settings", "default", sandbox="unconfined")}
    ready(in_order(call("run", command=f"touch {tmp_path}/outside")), settings | mission())
    project.runner("reconcile")
    assert (tmp_path / "outside").exists()
