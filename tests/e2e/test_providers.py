"""Providers, as a pass meets them."""

import pytest

from tests.support.model_server import WIRES, call, http_error, say
from tests.support.models import in_order, writes
from tests.support.project import crew, mission

KEY = "sk-test-0123456789abcdef"
KEYED = {"apiKey": {"env": "LOCAL_KEY"}}


@pytest.mark.parametrize("wire", WIRES)
def test_a_passing_fault_is_retried_within_the_pass(project, ready, wire):
    answers = iter([http_error(429, retry_after=0), http_error(503, retry_after=0), say("Done.")])
    ready(lambda request: next(answers), mission(), wire)
    project.runner("reconcile")
    assert project.sql("select count(*) as calls from model_calls") == [{"calls": 1}]


def test_a_lasting_fault_leaves_the_run_waiting_with_back_off(project, ready):
    def respond(request):
        return writes()(request) if request.headers["authorization"] == f"Bearer {KEY}" else http_error(401)

    server = ready(respond, mission(), provider=KEYED)
    for _ in range(2):
        done = project.runner("reconcile", exits=3, env={"LOCAL_KEY": "wrong"})
    assert "Waiting (ProviderUnavailable)" in done.stdout
    refs = project.refs()

    project.runner("reconcile", exits=3, env={"LOCAL_KEY": KEY})
    assert (project.refs(), len(server.requests)) == (refs, 2)

    project.runner("reconcile", "--now", env={"LOCAL_KEY": KEY})
    assert project.status("job") == ("Succeeded", "Unchecked", "job-1")


def test_a_corrected_provider_helps_a_waiting_run_and_old_signatures_stay_behind(project, ready, serve):
    ready(
        lambda request: http_error(500, retry_after=0) if request.step else writes(2)(request),
        mission(),
        "messages",
    )
    project.runner("reconcile", exits=3)
    other = serve(writes(2))
    project.commit({"specs/crew.yaml": crew(other, "responses")})

    project.runner("reconcile")

    assert [request.step for request in other.requests] == [1, 2]
    assert project.changed("job-1") == ["f0.txt", "f1.txt"]


def test_a_run_is_left_to_a_runner_that_has_its_key(project, ready):
    server = ready(writes(), mission(), provider=KEYED)
    done = project.runner("reconcile")
    assert "job-1 is left to a runner that has LOCAL_KEY" in done.stderr
    assert done.stdout == "Left to another runner: job-1.\n"
    assert (project.status("job")[0], server.requests) == ("Pending", [])


def test_a_key_reaches_no_command_model_output_or_state(project, ready):
    answers = [
        call("run", command="env; cat /proc/*/environ"),
        call("read", path="leaked"),
        say(f"It is {KEY}."),
    ]
    server = ready(in_order(*answers), mission() | {"leaked": f"key={KEY}"}, provider=KEYED)

    done = project.runner("reconcile", env={"LOCAL_KEY": KEY}, cold=True)

    environment, leaked = server.requests[-1].results
    assert "PATH=" in environment
    assert "LOCAL_KEY" not in environment
    assert "key=[redacted by runner]" in leaked
    assert KEY not in done.stdout + done.stderr + project.on_remote("log", "-p", "runner/state")


def test_the_protocol_that_works_is_remembered_for_other_machines(project, serve):
    server = serve(writes(), wires=["chat"])
    project.commit({"specs/crew.yaml": crew(server, "auto"), **mission()})
    project.init()
    project.runner("reconcile")
    project.commit(mission("second"))

    project.another().runner("reconcile")

    assert (server.unserved, len(server.requests)) == (["/v1/responses"], 4)


@pytest.mark.parametrize(("key", "delivered"), [(KEY, ["plain"]), ("lm-studio", ["key", "plain"])])
def test_redaction_never_changes_what_is_delivered(project, ready, key, delivered):
    reply = call("write", path="key", content=f"use {key}") + call("write", path="plain", content="")
    ready(in_order(reply), mission(), provider=KEYED)
    project.runner("reconcile", env={"LOCAL_KEY": key})
    assert project.changed("job-1") == delivered
    assert "redacted" not in project.on_remote("show", "runner/result/job-1")
