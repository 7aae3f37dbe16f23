"""Policies allow, deny or ask, and say who may answer."""

import subprocess
import time

import pytest

from tests.support.deploying import DEPLOYS, WITH_DEPLOY, only_request, policy
from tests.support.model_server import call, calls
from tests.support.models import Gate, in_order, plan_of, team
from tests.support.needs import need
from tests.support.project import mission, spec

TWO_OF = [{"match": {"tool": "deploy"}, "from": ["@ana", "Bo"], "count": 2}]


def rule(decision, **match):
    return {"match": match, "decision": decision}


def signing(machine, name):
    """Makes the machine's user sign with a new key, and gives its public half."""
    need("ssh-keygen")
    key = machine.home / name
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    machine.git("config", "gpg.format", "ssh")
    machine.git("config", "user.signingkey", str(key))
    return key.with_suffix(".pub").read_text()


def land_by_hand(machine, request, files=None, *options):
    machine.git("pull", "-q", "origin", "main")
    machine.git("fetch", "-q", "origin", request["branch"])
    machine.git("checkout", "FETCH_HEAD", "--", "specs/approvals")
    machine.write(files or {})
    machine.git("add", "-A")
    machine.git("commit", "-q", "-m", "Approve", *options)
    machine.git("push", "-q", "origin", "HEAD:main")


def test_the_first_rule_that_matches_decides_and_the_strictest_policy_wins(project, ready, outside):
    rules = [
        rule("allow", tool="deploy", arguments={"version": ["1.*", "3"]}, labels={"owner": "web"}),
        rule("allow", tool="deploy", agent="lead"),
        rule("deny", tool="dep*") | {"reason": "Only 1.x."},
    ]
    stricter = spec("Policy", "frozen", rules=[rule("deny", arguments={"version": "3"})])
    files = (
        mission(labels={"owner": "web"}) | outside.tool() | policy(rules=rules) | {"specs/p.yaml": stricter}
    )
    model = in_order(*(call("deploy", version=version) for version in ("2", "1.4", "3")))
    server = ready(model, files, agent=WITH_DEPLOY)

    project.runner("reconcile")

    assert outside.versions == ["1.4"]
    assert "Only 1.x." in server.requests[-1].results[0]
    outcomes = project.sql("select outcome from tool_calls order by seq")
    assert [row["outcome"] for row in outcomes] == ["rejected", "ok", "rejected"]


def test_a_rule_for_a_path_holds_for_every_way_to_it(project, ready):
    rules = [
        rule("deny", tool="write", path="locked/**"),
        rule("deny", path="*.key"),
        rule("allow", tool="run"),
    ]
    ways = [
        call("write", path="free/../locked/a", content="changed"),
        call("edit", path="locked/a", old="kept", new="changed"),
        call("run", command="echo changed >locked/a; echo also >other"),
        call("run", command="ln -s locked link; ln -s a.key peek"),
        call("write", path="link/a", content="changed"),
        calls(call("read", path="peek"), call("search", pattern="hidden"), call("read", path="locked/a")),
    ]
    server = ready(in_order(*ways), mission() | policy(rules=rules) | {"locked/a": "kept", "a.key": "hidden"})

    project.runner("reconcile")

    *_, by_link, searched, allowed = server.requests[-1].results
    assert (project.changed("job-1"), "kept" in allowed) == (["link", "peek"], True)
    assert ("forbids" in by_link, searched.startswith("No matches")) == (True, True)


def test_a_list_of_what_may_be_written_or_read_holds_for_edits_and_commands(project, ready):
    rules = [rule("allow", tool="write", path="docs/"), rule("deny", tool="write")]
    model = in_order(
        call("edit", path="a", old="kept", new="changed"),
        call("run", command="echo 1 >b"),
        call("run", command="echo 1 >docs/c"),
    )
    server = ready(model, mission() | policy(rules=rules) | {"a": "kept", "docs/a": ""})
    project.runner("reconcile")
    assert project.changed("job-1") == ["docs/c"]

    project.commit(mission(rerun="2") | policy(rules=[rule("deny", tool="read", path="a")]))
    project.runner("reconcile")

    assert [result[:26] for result in server.requests[-1].results] == ["Not run: a policy forbids "] * 3


def test_the_approvers_of_a_write_are_those_of_an_edit(project, ready):
    match = {"tool": "write", "path": "infra/"}
    guarded = policy(rules=[rule("requireApproval", **match)], approvals=[{"match": match, "from": ["ana"]}])
    ready(in_order(call("edit", path="./infra/a", old="1", new="2")), mission() | guarded | {"infra/a": "1"})
    project.runner("reconcile")
    assert "vote of ana" in project.runner("approve", only_request(project)["id"], exits=2).stderr


def test_an_approver_never_backs_an_addition_unseen(project, ready):
    ready(in_order(call("ask_user", question="Which?")), {})
    project.commit(
        mission() | policy(approvals=[{"from": ["ana"]}], signers={"ana": [signing(project, "ana")]})
    )
    project.runner("reconcile")
    request, other = only_request(project), project.another()
    path = f"specs/approvals/{request['id']}.yaml"
    edited = project.on_remote("show", f"{request['branch']}:{path}").replace("  answer: ", "  answer: Mine.")
    other.commit({path: edited})

    assert "also gives `answer`" in project.runner("approve", request["id"], exits=2).stderr
    assert "answer: Mine." in project.runner("approvals").stdout


def test_an_approval_that_is_taken_back_before_its_use_allows_nothing(project, ready, outside):
    slow = Gate(in_order(call("ask_user", question="Which?")), step=1)
    ready(
        team(plan_of("a", "b"), a=slow, b=DEPLOYS),
        mission(team="dev") | outside.tool(),
        agent=WITH_DEPLOY,
        maxParallel=1,
    )
    project.runner("reconcile")
    ids = {request["type"]: request["id"] for request in project.json("approvals")}
    for id in ids.values():
        project.runner("approve", id)
    with project.start("reconcile") as process:
        slow.reached()
        project.commit({f"specs/approvals/{ids['action']}.yaml": None})
        slow.open()
        process.communicate()
    assert (only_request(project)["id"] != ids["action"], outside.keys) == (True, [])


def test_a_plan_shows_the_guards_that_a_change_loosens(project, ready, outside):
    ready(DEPLOYS, outside.tool() | policy(approvals=[{"from": ["ana"]}]), agent=WITH_DEPLOY)
    project.write(mission() | outside.tool(approval="never") | policy(approvals=[{"from": ["bo"]}]))

    shown = project.runner("plan", env={"RUNNER_SUMMARY": str(project.home / "plan.md")}).stdout

    assert '! Tool deploy: approval was "required", and is "never"' in shown
    assert '! Policy house: approvals was [{"from":["ana"]}], and is [{"from":["bo"]}]' in shown
    assert "deploy (approval: never)" in (project.home / "plan.md").read_text()


def test_a_plan_shows_each_change_down_to_the_field_and_the_file(project):
    def specs(fourth, rules, word):
        tools = {f"tool-{n}": {"effect": "read", "approval": "never"} for n in range(3)} | fourth
        server = spec("McpServer", "ev", command="x", tools=tools)
        agent = spec("Agent", "coder", model="openai/m", instructions=f"{'a ' * 200}{word}{' b' * 200}")
        return {"specs/all.yaml": [server, agent]} | policy(rules=rules)

    rules = [rule("requireApproval", path=f"{folder * 30}/") for folder in "abc"]
    skill = {"skills/log/SKILL.md": "---\ndescription: Logs.\n---\n", "skills/log/old.md": "Old."}
    texts = {"skills/log/check.sh": "true", "specs/coder/SOUL.md": "Careful."}
    project.commit(specs({}, rules, "never") | skill | texts)
    project.init()
    project.write(specs({"echo": {"approval": "never"}}, [rules[0], rules[2]], "always"))
    project.write(dict.fromkeys(texts, "Other.") | {"skills/log/old.md": None, "skills/log/new.md": "New."})

    for options in [], ["--no-state"]:
        assert project.runner("plan", *options).stdout.splitlines()[:-1] == [
            f'! Agent coder: instructions was "…{"a " * 10}never{" b" * 10}…", '
            f'and is "…{"a " * 10}always{" b" * 10}…"',
            '! McpServer ev: tools.echo.approval was "required", and is "never"',
            "! Policy house: rules[1] is removed: "
            f'{{"match":{{"path":["{"b" * 30}/"]}},"decision":"requireApproval"}}',
            "! Skills: skills/log/check.sh is changed",
            "! Skills: skills/log/new.md is new",
            "! Skills: skills/log/old.md is removed",
            "! Agent coder: specs/coder/SOUL.md is changed",
        ]


def test_a_built_in_tool_can_need_approval(project, ready):
    model = in_order(call("write", path="free", content="1"), call("write", path="infra/a", content="2"))
    ready(model, mission() | policy(rules=[rule("requireApproval", path="infra/")]))
    project.runner("reconcile")
    request = only_request(project)
    assert request["subject"] == {"tool": "write", "arguments": {"path": "infra/a", "content": "2"}}
    project.runner("approve", request["id"])
    project.runner("reconcile")
    assert project.changed("job-1") == ["free", "infra/a"]


def test_a_policy_that_is_tightened_a_moment_before_the_call_stops_it(project, ready, outside):
    gate = Gate(DEPLOYS, step=0)
    ready(gate, mission() | outside.tool(approval="never"), agent=WITH_DEPLOY)
    with project.start("reconcile") as process:
        gate.reached()
        project.commit(policy(rules=[rule("deny", tool="deploy")]))
        gate.open()
        process.communicate()
    assert (project.status("job")[0], outside.keys) == ("Succeeded", [])


def test_a_policy_that_is_loosened_frees_no_run_that_has_begun(project, ready, outside):
    model = in_order(call("ask_user", question="Ready?"), call("deploy", version="1.4"))
    ready(model, mission() | outside.tool(), agent=WITH_DEPLOY)
    project.runner("reconcile")
    project.commit(policy(rules=[rule("allow", tool="deploy")]))
    project.runner("answer", only_request(project)["id"], "Yes.")
    project.runner("reconcile")
    assert (only_request(project)["type"], outside.keys) == ("action", [])


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"rules": [rule("deny", tool="deplyo")]}, "there is no tool 'deplyo'"),
        ({"approvals": [{"from": ["ana"], "count": 2}]}, "more than the people"),
        ({"rules": [rule("deny", tool="deploy", arguments={"verison": "2"})]}, "Did you mean 'version'"),
        ({"rules": [rule("allow", tool="deploy"), rule("deny", tool="deploy", agent="coder")]}, "Swap them"),
        ({"rules": [rule("deny", tool="deploy", path="prod/")]}, "no argument 'path'"),
        ({"approvals": [{"from": None}]}, "empty"),
        ({"rules": [rule("allow", tool=None)]}, "empty"),
        ({"signers": {"ana": ["not a key"]}}, "not an SSH public key"),
        ({"budgets": [{"per": "day"}]}, "limits nothing"),
    ],
)
def test_a_policy_that_could_not_protect_stops_all_work(project, ready, outside, fields, complaint):
    server = ready(DEPLOYS, mission() | outside.tool(), agent=WITH_DEPLOY)
    project.commit(policy(**fields))
    assert (complaint in project.runner("reconcile", exits=1).stderr, server.requests) == (True, [])


def test_two_people_approve_by_signature_and_a_name_proves_nothing(project, ready, outside):
    ready(DEPLOYS, outside.tool(), agent=WITH_DEPLOY)
    ana, bo, stranger = project.another(), project.another(), project.another()
    signers = {"ana": [signing(ana, "ana")], "bo": [signing(bo, "bo")]}
    project.commit(mission() | policy(approvals=TWO_OF, signers=signers))
    project.runner("reconcile")
    request = only_request(project)
    signing(stranger, "stranger")
    assert "no key that a Policy lists" in stranger.runner("approve", request["id"], exits=2).stderr

    land_by_hand(stranger, request, None, "--gpg-sign", "--author", "bo <bo@example.com>")
    assert "2 of ana, Bo, and has none" in project.runner("reconcile").stdout
    for _ in range(2):
        assert "and has ana" in ana.runner("approve", request["id"]).stdout
    project.runner("reconcile")
    assert outside.keys == []

    bo.runner("approve", request["id"])
    project.runner("reconcile")

    assert outside.versions == ["1.4"]
    assert project.sql("select approvers from approvals") == [{"approvers": ["ana", "bo"]}]
    project.runner("verify")


@pytest.mark.parametrize("is_older_than_the_run", [True, False])
def test_a_change_of_policy_cannot_approve_itself(project, ready, outside, is_older_than_the_run):
    strict = policy(approvals=[{"from": ["ana"]}])
    ready(DEPLOYS, mission() | outside.tool() | (strict if is_older_than_the_run else {}), agent=WITH_DEPLOY)
    project.runner("reconcile")
    request = only_request(project)
    own = policy(approvals=[{"from": ["ana"]}], signers={"ana": [signing(project, "other")]})
    project.commit(strict)
    # Not even in a commit of its own, as a rebase would land it.
    project.commit(own)

    land_by_hand(project, request, own, "--gpg-sign")

    assert "vote of ana, and has none" in project.runner("reconcile").stdout
    assert outside.keys == []


def test_an_approval_that_comes_too_late_does_not_count(project, ready, outside):
    server = ready(
        DEPLOYS, mission() | outside.tool() | policy(approvals=[{"expires": "5s"}]), agent=WITH_DEPLOY
    )
    project.runner("reconcile")
    [asked] = project.events("job-1", "requested")
    time.sleep(5)

    land_by_hand(project, {"branch": f"runner/approve/{asked['data']['id']}"}, None, "--date", asked["time"])
    project.runner("reconcile")

    assert (outside.keys, "in time" in server.requests[-1].results[0]) == ([], True)
    assert project.sql("select decision from approvals") == [{"decision": "expired"}]
