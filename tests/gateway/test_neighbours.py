"""Several callers of one team: whose money each may spend, and what one's runs tell another's."""

import pytest

from tests.support.model_server import call
from tests.support.models import in_order
from tests.support.project import mission, until
from tests.support.serving import OWNERS, ROOMY, gateway_specs, token

TOKENS = [
    *(token(name) for name in ("ana", "bo")),
    token("keeper", [*OWNERS, "reconcile"]),
    token("ana-elsewhere", principal="ana", missions=["gated"]),
    token("hook", ["signal"], missions=["gated"], signals=["ci"]),
    token("root", ["admin"]),
]
STEPS = {
    "Do gated.": in_order(call("wait_signal", key="ci")),
    "Do house.": in_order(call("memory_put", key="fact", value="house-rule")),
    "ana-private": in_order(
        call("memory_put", key="fact", value="ana-memory"),
        call("memory_put", key="other", value="ana-shared", namespace="shared"),
    ),
    "": in_order(call("memory_list")),
}


def respond(request):
    task = request.prompts[0].partition("# Notes from earlier runs")[0]
    return next(steps for words, steps in STEPS.items() if words in task)(request)


@pytest.fixture(scope="module")
def gateway(start_gateway):
    files = (
        gateway_specs(*TOKENS, token("gone")) | mission("house") | mission("tight", budget={"tokens": 100})
    )
    files |= mission("gated", start="onDemand", signals=["ci", "cd"])
    gateway = start_gateway(respond, files, agent={"knowledge": True})
    gateway.project.runner("reconcile")
    return gateway


def post(gateway, who, path, **body):
    return gateway.as_(who).post(f"/v1{path}", json=body)


def submit(gateway, who, name, **inputs):
    return post(gateway, who, "/runs", mission=name, inputs=inputs).json()["run"]


def test_what_a_callers_run_learns_reaches_only_that_callers_runs_until_an_admin_approves(gateway):
    def told(*runs):
        gateway.project.runner("reconcile")
        journals = (str(gateway.project.events(run)) for run in runs)
        words = ("house-rule", "ana-private", "ana-memory", "ana-shared")
        return [[word for word in words if word in journal] for journal in journals]

    told(submit(gateway, "ana", "job", topic="ana-private"))
    own, other = (submit(gateway, who, "job") for who in ("ana", "bo"))
    plain = gateway.project.runner("submit", "job").stdout.split()[0]
    assert told(own, other, plain) == [
        ["house-rule", "ana-private", "ana-memory", "ana-shared"],
        ["house-rule"],
        ["house-rule"],
    ]

    [card] = gateway.as_("ana").get("/v1/knowledge?namespace=shared").json()["items"]
    assert (card["caller"], card["unreviewed"]) == ("ana", True)
    approvals = (post(gateway, who, f"/knowledge/{card['id']}/approve") for who in ("ana", "root"))
    assert [each.status_code for each in approvals] == [403, 200]
    assert told(submit(gateway, "bo", "job")) == [["house-rule", "ana-shared"]]


def test_no_token_spends_outside_a_budget(gateway):
    project = gateway.project
    own, orphan, ended = (
        submit(gateway, *each) for each in [("ana", "job"), ("gone", "gated"), ("gone", "job")]
    )
    project.runner("reconcile")
    [asked] = until(lambda: gateway.as_("ana").get("/v1/approvals?run=tight-1").json()["items"])

    def more(who):
        replies = [
            post(gateway, who, "/runs/house-1/messages", text="Again."),
            post(gateway, who, "/runs/house-1/retry"),
            post(gateway, who, f"/approvals/{asked['id']}/decision", decision="approved"),
        ]
        return [each.status_code for each in replies]

    assert (more("ana"), asked["may_decide"], more("keeper")) == ([403] * 3, False, [202, 409, 202])
    assert post(gateway, "ana-elsewhere", f"/runs/{own}/messages", text="Again.").status_code == 403

    project.commit(gateway_specs(*TOKENS))
    project.runner("reconcile")
    assert project.events(orphan)[-1]["data"]["message"] == "Cancelled, since the Token gone was deleted."
    assert "the Token gone was deleted" in project.runner("message", ended, "Again.", exits=2).stderr


def test_a_webhook_signals_anybodys_run_and_nobody_piles_up_runs(gateway):
    gated, job = submit(gateway, "ana", "gated"), submit(gateway, "ana", "job")
    tries = [("bo", gated, "ci"), ("hook", job, "ci"), ("hook", gated, "cd"), ("hook", gated, "ci")]
    replies = [post(gateway, who, f"/runs/{run}/signals/{key}", value=1) for who, run, key in tries]
    assert [each.status_code for each in replies] == [404, 404, 404, 202]
    gateway.project.commit(gateway_specs(*TOKENS, limits=ROOMY | {"unfinishedRuns": 2}))
    gateway.as_("ana").get("/v1/runs/none")  # so that it looks again
    assert [post(gateway, who, "/runs", mission="job").status_code for who in ("ana", "bo")] == [429, 202]
    gateway.project.runner("verify")
