"""`runner git`: a person has the agent's operations."""

import json
import signal

import pytest

from tests.support.model_server import call
from tests.support.models import plan_of, team
from tests.support.project import mission, new_project, spec, until
from tests.support.versioning import WITH_GIT, git, scripted

LINES = "".join(f"{n}\n" for n in range(30))
EDIT = r"sed -i 's/^0$/zero/;s/^29$/\x1b]0;end/' a.txt"


def on(machine, command, *words, **options):
    return machine.json("git", command, "--run", "job", *words, **options)


def error_of(machine, *words):
    return on(machine, "run", *words, exits=2)["error"]


def test_a_person_splits_a_change_while_the_agent_waits(project, ready):
    def agent():
        yield call("run", command=EDIT)
        yield call("ask_user", question="Good?")

    server = ready(scripted(agent), {"a.txt": LINES} | mission())
    project.runner("reconcile")
    [question], waiting, refs = project.json("approvals"), project.status("job"), project.refs()

    assert on(project, "status", "--offline")["unstaged"] == ["M a.txt"]
    listed = project.runner("git", "hunks", "--run", "job", "a.txt").stdout
    first, last = (hunk["id"] for hunk in on(project, "run", '{"operation": "hunks"}')["hunks"])
    assert f"{last}  'a.txt'\n@@" in listed and "+\\x1b]0;end" in listed and "\x1b" not in listed
    stage = "hunk-stage", f"hunks={first}"
    shown = project.runner("git", "run", "--run", "job", *stage)
    with project.start("git", "preview", "--run", "job", "-", "--json", stdin=-1) as piped:
        request = json.dumps({"operation": "hunk_stage", "hunks": [first]}).encode("utf-16")
        piped.stdin.buffer.write(request)
        digest = json.loads(piped.communicate()[0])["digest"]
    assert "-0\n+zero\n" in shown.stdout and f"--confirm --expect {digest}" in shown.stderr
    both = "hunk_stage", f"hunks={first},{last}"
    assert error_of(project, *both, "--confirm", "--expect", digest) == "stale_preview"
    assert error_of(project, "log", "commit=HEAD~1") == error_of(project, "log", "limit") == "invalid_request"
    assert error_of(project, "commit", "message=a", "message=b", "--confirm") == "invalid_request"
    assert error_of(project, *stage, "--confirm", "--expect", digest[:20]) == "invalid_request"
    assert error_of(project, "log", "limit=129") == "limit_exceeded"
    assert "--task: work" in project.runner("git", "status", "--run", "job", "--task", "x", exits=2).stderr
    assert project.refs() == refs

    assert on(project, "run", *stage, "--confirm", "--expect", digest)["preview"] == digest
    other, commit = project.another(), ("commit", "message=true", "--confirm", "--key", "k")
    other.runner("logs", "job")
    assert "lacks the files" in other.runner("git", "status", "--run", "job", "--offline", exits=3).stderr
    receipt, refs = on(other, "run", *commit), project.refs()
    assert on(project, "run", *commit) == receipt and receipt["head"]["subject"] == "true"
    assert error_of(project, "commit", "message=Other", *commit[2:]) == "key_conflict"
    assert project.refs() == refs
    assert (project.status("job"), project.json("approvals")) == (waiting, [question])

    project.runner("answer", question["id"], "Yes.")
    project.runner("reconcile")
    assert "A person ran the git operation commit" in str(server.requests[-1])
    assert project.on_remote("show", "runner/result/job-1^:a.txt").startswith("zero\n1\n")
    assert "Tester" in project.events("job", "effect_intended")[-1]["data"]["definition"]["principal"]
    project.runner("verify")

    # A finished run stays so, and what is done to it reaches other machines.
    ended = project.json("show", "job")
    late = project.runner("git", "preview", "--run", "job", "worktree_create", "name=old")
    assert "The run has ended" in late.stderr and "The run has ended" not in shown.stderr
    on(project, "run", "worktree_create", "name=old", "--confirm")
    bisect = "bisect_start", f"good={receipt['head']['id']}", "worktree=old", "--confirm"
    on(project, "run", *bisect)
    project.runner("reconcile")
    assert on(project.another(), "status", "--worktree", "old")["sequence"]
    assert project.json("show", "job")["finished_at"] == ended["finished_at"]
    project.runner("verify")


@pytest.mark.parametrize("project", ["sha256"], indirect=True)
def test_a_recipe_holds_the_run_and_a_kill_leaves_a_receipt(project, ready):
    commits = []
    for n in range(4):
        project.commit({"n": str(n)})
        commits.append(project.git("rev-parse", "HEAD"))
    recipes = {"slow": "sleep 60", "small": "test $(cat n) -lt 2"}
    files = mission(workspace={"git": {"recipes": recipes}})
    ready(lambda request: call("ask_user", question="Good?"), files)
    project.runner("reconcile")
    project.runner("suspend", "job")
    suspended = project.status("job")
    on(project, "run", "bisect_start", f"good={commits[0]}", "--confirm")

    slow = "bisect_run", "recipe=slow", "--confirm", "--key", "slow"
    with project.start("git", "run", "--run", "job", *slow) as running:
        try:
            until(lambda: "lease" in project.state_file("job-1/run.yaml").replace("lease: null", ""))
            refused = on(project, "run", "bisect_good", "--confirm", exits=2)
            assert refused["error"] == "locked" and "runner suspend job-1" in refused["message"]
            until(lambda: project.events("job", "effect_started")[1:])
        finally:
            running.send_signal(signal.SIGKILL)
    assert on(project, "run", *slow, exits=3)["error"] == "interrupted"
    assert project.status("job") == suspended
    found = on(project, "run", "bisect_run", "recipe=small", "--confirm")
    assert found["first_bad"]["id"] == commits[2]
    project.runner("verify")


def test_a_confirmation_is_no_way_around_a_policy(project, ready):
    def agent():
        yield call("write", path="a.txt", content="new\n")
        yield git("stash_create", message="Mine")

    policy = spec(
        "Policy",
        "git",
        rules=[{"match": {"tool": "git", "arguments": {"operation": "worktree_*"}}, "decision": "deny"}],
        approvals=[{"match": {"tool": "git", "agent": "coder"}, "from": "ana"}],
    )
    ready(scripted(agent), {"specs/policy.yaml": policy} | mission(), agent=WITH_GIT)
    project.runner("reconcile")
    refs = project.refs()
    assert "forbids" in on(project, "run", "worktree_create", "name=w", "--confirm", exits=2)["message"]
    shown, [request] = on(project, "preview", "stash_create", "message=Mine"), project.json("approvals")
    assert "vote of ana" in shown["not_allowed"] and shown["voids"] == [request["id"]]
    assert on(project, "preview", request["id"]) == request["subject"]["preview"]
    assert error_of(project, "stash_create", "message=Mine", "--confirm") == "not_allowed"
    assert project.refs() == refs


def test_in_a_team_an_operation_is_for_one_subtask_and_voids_only_its_request(project, ready):
    def worker(name):
        def agent():
            yield call("write", path=name, content="new\n")
            yield git("stash_create", message=name)

        return scripted(agent)

    ready(team(plan_of("a", "b"), a=worker("a"), b=worker("b")), mission(team="dev"), agent=WITH_GIT)
    project.runner("reconcile")
    assert "--task: 1/a, 1/b" in project.runner("git", "status", "--run", "job", exits=2).stderr

    stash = "stash_create", "message=Mine", "keep_index=True", "--task", "1/b", "--confirm"
    assert on(project, "run", *stash)["untracked"] == ["A b"]

    assert on(project, "status", "--task", "1/a")["untracked"] == ["a"]
    assert [each["subject"]["arguments"]["message"] for each in project.json("approvals")] == ["a"]


def test_commands_that_race_with_one_key_do_it_once(project, ready):
    ready(lambda request: call("ask_user", question="Good?"), mission())
    project.runner("reconcile")
    words = "worktree_create", "name=w", "--confirm", "--key", "k"
    racing = [
        each.start("git", "run", "--run", "job", *words, "--json") for each in (project, project.another())
    ]
    said, receipt = [json.loads(each.communicate()[0]) for each in racing], on(project, "run", *words)
    assert receipt in said and all(each == receipt or each["error"] == "locked" for each in said)
    assert len(project.events("job", "git_changed")) == 1


@pytest.fixture
def project(tmp_path, request):
    return new_project(tmp_path, object_format=getattr(request, "param", "sha1"))
