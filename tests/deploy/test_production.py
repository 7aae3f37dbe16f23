"""`runner doctor --production`."""

import os

from tests.support.models import writes
from tests.support.project import mission, spec
from tests.support.serving import gateway_specs, token

STATUSES = ("ok", "warning", "failed")
AS_ROOT = {"user"} if os.geteuid() == 0 else set()


def judged(project, *words, exits=3 if AS_ROOT else 0, **options):
    found = project.json("doctor", "--production", *words, exits=exits, **options)
    return {status: {each["check"] for each in found if each["status"] == status} for status in STATUSES}


def test_it_judges_the_merged_specs_and_this_machine(project, ready, outside, hook):
    tool = outside.tool(env={"TOKEN": {"env": "SHIP_TOKEN"}})
    careless = gateway_specs(settings={"sandbox": "unconfined"}, urls=["http://runner.example.com"])
    ops = spec("Team", "ops", lead="clerk", members=[{"agent": "clerk", "role": "implementer"}])
    tool["specs/ops.yaml"] = [ops, spec("Agent", "clerk", model="local/m")]
    server = ready(writes(), tool | careless | mission(), agent={"tools": ["deploy"]})
    project.write({"specs/policy.yaml": spec("Policy", "house", budgets=[{"per": "day", "usd": 50}])})

    found = judged(project, exits=3)

    assert found["failed"] == {"sandbox", "budget", "gateway", "secret SHIP_TOKEN"} | AS_ROOT
    assert found["warning"] - {"disk"} == {"remote", "signing", "alerts"}
    assert "local/m" in found["ok"] and len(server.requests) == 1

    project.commit(gateway_specs(token("ana", expires="2099-01-01"), urls=["https://runner.example.com"]))
    project.commit(hook.channel(match={"team": "ops"}))
    found = judged(project, env={"SHIP_TOKEN": "a-long-token"})

    assert (found["failed"], "alerts" in found["warning"]) == (AS_ROOT, True)
    assert {"sandbox", "budget", "gateway", "secret SHIP_TOKEN"} < found["ok"]
    assert judged(project, "--team", "ops")["failed"] == AS_ROOT  # which has no use for the secret
