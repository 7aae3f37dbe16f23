"""Deciding through the gateway. One project serves all, and `verify` ends each story."""

import subprocess
from itertools import islice

import pytest

from tests.support.clocks import Clock
from tests.support.deploying import Outside, policy
from tests.support.forges import forge_site
from tests.support.model_server import call
from tests.support.models import in_order, plan_of, team, writes
from tests.support.needs import need
from tests.support.project import crew, mission, until
from tests.support.serving import Gateway, gateway_specs, token
from tests.support.streaming import frames

UPLOAD = b"kind: Policy\n\0\xff"
COUNT = {"type": "object", "properties": {"replicas": {"type": "integer", "maximum": 5}}}
STEPS = {
    "errand": in_order(
        call("ask_user", question="How many?", schema=COUNT),
        call("request_file", path="prices.bin", description="The price list."),
        call("deploy", version="hangs"),
    ),
    "release": in_order(call("deploy", version="1.4")),
    "stash": in_order(
        call("write", path="a", content="1"), call("git", operation="stash_create", message="M")
    ),
    "guarded": in_order(call("ask_user", question="Which?")),
}
TOKENS = [
    *(token(name) for name in ("ana", "bo", "cy", "di", "eve")),
    token("ana-too", principal="ana"),
    token("poor", budget={"tokens": 100}),
    token("root", ["admin"]),
]


def respond(request):
    own = (steps for name, steps in STEPS.items() if f"Do {name}." in request.prompts[0])
    return next(own, team(plan_of("a"), mine=writes()))(request)


@pytest.fixture(scope="module")
def gateway(start_gateway, tmp_path_factory):
    need("ssh-keygen")
    outside = Outside(tmp_path_factory.mktemp("outside"))
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", outside.folder / "di"], check=True)
    rules = [
        {"match": {"arguments": {"version": "1.4"}}, "from": ["ana", "bo", "cy", "di"], "count": 2},
        {"match": {"type": "question", "labels": {"kind": "guarded"}}, "from": ["bo"]},
        {"match": {"tool": "git"}, "count": 2},
    ]
    files = gateway_specs(*TOKENS) | outside.tool("case $given in *hangs*) sleep 60;; esac", timeout="1s")
    files |= policy(approvals=rules, signers={"di": [(outside.folder / "di.pub").read_text()]})
    for name in STEPS:
        files |= mission(name, start="onDemand")
    files["specs/guarded.yaml"]["metadata"]["labels"] = {"kind": "guarded"}
    files |= mission("planned", team="dev", start="onDemand")
    files |= mission("tight", start="onDemand", budget={"tokens": 100})
    started = start_gateway(respond, files, agent={"tools": ["deploy", "git"]}, planMode="manual")
    with frames(started.as_("root"), "/v1/events/stream?team=none") as started.idle:
        started.outside = outside
        yield started


def submit(gateway, who, name):
    return gateway.as_(who).post("/v1/runs", json={"mission": name}).json()["run"]


def waiting(gateway, run, type):
    """As the server shows it, once it has seen the last pass."""
    asked = {"run": run, "type": type}
    [found] = until(lambda: gateway.as_("root").get("/v1/approvals", params=asked).json()["items"])
    return found


def vote(gateway, who, request, decision="approved", status=202, key=None, **said):
    headers, path = {"Idempotency-Key": key} if key else {}, f"/v1/approvals/{request['id']}/decision"
    reply = gateway.as_(who).post(path, json={"decision": decision, **said}, headers=headers)
    assert reply.status_code == status, reply.text
    return reply.json()


def seen(gateway, who, request):
    return gateway.as_(who).get(f"/v1/approvals/{request['id']}").json()


def test_each_type_is_decided_as_its_approver_saw_it(gateway):
    project, ana = gateway.project, gateway.as_("ana")
    errand, planned, tight = (submit(gateway, "ana", name) for name in ("errand", "planned", "tight"))
    capped = submit(gateway, "poor", "job")
    project.runner("reconcile")
    question, plan = waiting(gateway, errand, "question"), waiting(gateway, planned, "plan")
    budget, ceiling = waiting(gateway, tight, "budget"), waiting(gateway, capped, "budget")

    first = ana.get("/v1/approvals?limit=2").json()
    rest = ana.get("/v1/approvals", params={"cursor": first["next"]}).json()
    assert sorted(each["run"] for each in first["items"] + rest["items"]) == [errand, planned, tight]
    assert [each["id"] for each in ana.get("/v1/approvals?team=dev").json()["items"]] == [plan["id"]]
    assert gateway.as_("eve").get("/v1/approvals").json()["items"] == []
    assert seen(gateway, "eve", plan)["error"]["code"] == "not_found"
    vote(gateway, "eve", plan, status=404)

    # A token's budget holds its runs back, and its holder cannot lift it.
    assert gateway.as_("poor").get("/v1/approvals?may_decide=true").json()["items"] == []
    assert "admin" in vote(gateway, "poor", ceiling, status=403)["error"]["message"]
    assert not any("Do job." in each.prompts[0] for each in gateway.models.requests)
    vote(gateway, "root", ceiling, "rejected")

    vote(gateway, "ana", question, status=409, digest=plan["digest"], answer={"replicas": 3})
    assert "maximum of 5" in str(vote(gateway, "ana", question, status=422, answer={"replicas": 9}))
    vote(gateway, "ana", question, status=422, happened=True)
    given = {"digest": question["digest"], "answer": {"replicas": 3}, "key": "answer"}
    accepted = vote(gateway, "ana", question, **given)
    vote(gateway, "ana", question, "rejected", status=409)
    vote(gateway, "ana", plan, status=422, plan=[{"id": "mine"}])
    assert "wizard" in str(
        vote(gateway, "ana", plan, status=422, plan=[{"id": "a", "goal": "G", "role": "wizard"}])
    )
    vote(gateway, "ana", plan, plan=[{"id": "mine", "goal": "My way.", "role": "implementer"}])
    vote(gateway, "ana", budget, "rejected", reason="Too dear.")
    assert seen(gateway, "ana", question)["outcome"]["journalled_at"] is None
    project.runner("reconcile", exits=1)

    wanted = waiting(gateway, errand, "file")
    assert vote(gateway, "ana", question, **given) == accepted
    outcome = seen(gateway, "ana", question)["outcome"]
    assert outcome["answer"] == '{"replicas":3}' and outcome["journalled_at"]
    assert "refs/heads/runner/approve/" + question["id"] not in project.refs()
    assert "/file" in vote(gateway, "ana", wanted, status=422)["error"]["suggestion"]
    upload = {"content": UPLOAD, "headers": {"Content-Type": "application/octet-stream"}}
    assert ana.post(f"/v1/approvals/{wanted['id']}/file", **upload).status_code == 202
    elsewhere = project.another()
    elsewhere.runner("reconcile")
    vote(gateway, "ana", waiting(gateway, errand, "action"))
    project.runner("reconcile")
    effect = waiting(gateway, errand, "effect")
    assert "happened" in str(vote(gateway, "ana", effect, status=422))
    vote(gateway, "ana", effect, happened=True, receipt="Seen in the console.")
    project.runner("reconcile")

    assert gateway.outside.versions == ["hangs"]
    assert (
        project.on_remote("rev-parse", f"runner/result/{errand}:prices.bin")
        == subprocess.run(["git", "hash-object", "--stdin"], input=UPLOAD, capture_output=True, check=True)
        .stdout.decode()
        .strip()
    )
    assert [event["data"]["subtask"] for event in project.events(planned, "merged")] == ["mine"]
    decided = project.events(errand, "decided")[0]["data"]
    assert (decided["principal"], decided["source"], decided["evidence"]) == (
        "ana",
        "gateway",
        accepted["deed"],
    )
    assert until(lambda: ana.get(f"/v1/runs/{errand}").json()["phase"] == "Succeeded")
    assert ana.get(f"/v1/runs/{tight}").json()["reason"] == "BudgetSpent"
    report = project.json("verify")
    assert not any("deeds" in each for each in report["unchecked"])


def test_a_policys_approvers_add_up_and_nobody_else_does(gateway):
    project = gateway.project
    voted, mixed, guarded = (submit(gateway, "eve", name) for name in ("release", "release", "guarded"))
    stashing = submit(gateway, "ana", "stash")
    project.runner("reconcile")
    action, other = waiting(gateway, voted, "action"), waiting(gateway, mixed, "action")
    question, before = waiting(gateway, guarded, "question"), gateway.outside.versions

    # With `count` alone any two principals will do, if they may decide. A git operation shows its preview.
    previewed = waiting(gateway, stashing, "action")
    assert "+1" in previewed["subject"]["preview"]["patch"]
    for who in ("ana", "ana-too"):
        vote(gateway, who, previewed, digest=previewed["digest"])
    assert "and has ana." in seen(gateway, "ana", previewed)["holdup"]
    gateway.as_("ana").post(f"/v1/runs/{stashing}/delegations", json={"to": "cy", "right": "approve"})
    vote(gateway, "ana", previewed)
    vote(gateway, "cy", previewed)

    # The owner is not named, and one person with two tokens is one.
    for who in ("eve", "ana", "ana-too", "cy"):
        vote(gateway, who, action if who != "cy" else other)
    assert "and has ana." in seen(gateway, "bo", action)["holdup"]
    assert [each["principal"] for each in seen(gateway, "bo", action)["votes"]] == ["eve", "ana"]
    vote(gateway, "bo", question, status=422, plan=[])
    vote(gateway, "ana", question, status=404)
    vote(gateway, "eve", question, "rejected", reason="Use the blue one.")

    # Whoever can merge cannot make a token for an approver of a run that has begun.
    project.commit({"specs/late.yaml": token("late", principal="bo")})
    until(lambda: gateway.as_("late").get("/v1/identity").is_success)
    vote(gateway, "late", action)
    assert (
        "the Token of bo is newer than that Policy, so use the earlier one" in project.runner("plan").stdout
    )

    # A vote is void once its token is revoked, also if it was enough.
    vote(gateway, "bo", action)
    assert seen(gateway, "bo", action)["outcome"]["approvers"] == ["ana", "bo", "eve"]
    project.runner("token", "revoke", "ana-too")
    project.git("config", "gpg.format", "ssh")
    project.git("config", "user.signingkey", str(gateway.outside.folder / "di"))
    project.runner("approve", other["id"])
    [held] = [each for each in project.json("approvals") if each["type"] == "action"]
    assert "The vote of ana does not count, since the Token ana-too was revoked." in held["holdup"]
    project.runner("reconcile")
    assert gateway.outside.versions == [*before, "1.4"]
    [stashed] = project.events(stashing, "effect_intended")
    assert stashed["data"]["approval"] == previewed["id"]
    assert not any("blue" in str(each.body) for each in gateway.models.requests)

    vote(gateway, "ana", action)
    project.runner("reconcile")

    assert gateway.outside.versions == [*before, "1.4", "1.4"]
    rows = project.sql("select id, source, approvers from approvals where len(approvers) > 1 order by 2, 1")
    assert [tuple(row.values()) for row in rows] == [
        (other["id"], "file", ["cy", "di"]),
        (action["id"], "gateway", ["ana", "bo", "eve"]),
        (previewed["id"], "gateway", ["ana", "cy"]),
    ]
    # An approver can look up what it decided, and sees no more of the run.
    until(lambda: seen(gateway, "bo", action)["outcome"]["journalled_at"])
    assert gateway.as_("bo").get(f"/v1/runs/{voted}").status_code == 404
    project.runner("verify")


def test_on_a_forge_a_vote_adds_to_a_review_and_counts_if_it_came_in_time(serve, outside, tmp_path):
    rule = {"match": {"tool": "deploy"}, "from": ["ana", "bo"], "count": 2, "expires": "1h"}
    names = ("reviewed", "voted", "late")
    files = {"specs/crew.yaml": crew(serve(STEPS["release"]), agent={"tools": ["deploy"]})}
    files |= gateway_specs() | outside.tool() | policy(approvals=[rule])
    with forge_site("github") as site:
        hosted = site.repository(tmp_path)
        (owner := hosted.machine("ana")).commit(files | {k: v for n in names for k, v in mission(n).items()})
        owner.runner("init")
        bot = hosted.machine()
        clock = Clock(bot)
        bot.runner("reconcile")
        pulls = {pull.branch.split("/")[-1].split("-")[0]: pull.number for pull in hosted.pulls()}
        with Gateway(bot) as gateway:
            reviewed, voted, late = (waiting(gateway, f"{name}-1", "action") for name in names)
            for who, request in (("bo", reviewed), ("ana", voted), ("bo", voted), ("ana", late)):
                vote(gateway, who, request)
            hosted.review("ana", pulls["reviewed"])
            hosted.merge("ana", pulls["reviewed"], "squash")
            clock.advance(hours=2)
            vote(gateway, "bo", late, status=409)
            assert seen(gateway, "bo", late)["outcome"]["decision"] == "expired"
        bot.runner("reconcile")

        assert outside.versions == ["1.4", "1.4"]
        assert hosted.pulls() == []
        bot.runner("verify")


def test_a_stream_with_nothing_to_tell_has_had_heartbeats_meanwhile(gateway):
    assert [(each.event, each.data) for each in islice(gateway.idle, 2)] == [("heartbeat", {})] * 2
