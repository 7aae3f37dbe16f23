"""A budget is a ceiling."""

import json
import threading
from contextlib import suppress

import pytest

from tests.support.model_server import call, hang_up, say
from tests.support.models import greedy, plan_of, team, writes
from tests.support.project import crew, mission

OUTPUT = {"maxOutputTokens": 1000}


def test_parallel_agents_stay_under_the_ceiling_and_one_request_is_opened(project, ready):
    model = greedy(team(plan_of(*"abcd"), **dict.fromkeys("abcd", writes(50))))
    ready(model, mission(team="dev", budget={"usd": 0.5}), agent=OUTPUT)

    assert "Waiting (BudgetSpent)" in project.runner("reconcile").stdout

    assert 0.45 < model.usd() <= 0.5
    assert project.sql("select cost_usd from runs") == [{"cost_usd": pytest.approx(model.usd())}]
    [request] = project.json("approvals")
    assert request["subject"]["newCeiling"]["usd"] == 1

    project.runner("approve", request["id"])
    project.runner("reconcile")
    assert 0.95 < model.usd() <= 1

    [request] = project.json("approvals")
    project.runner("reject", request["id"])
    project.runner("reconcile", exits=1)
    assert (project.status("job")[:2], model.usd() <= 1) == (("Failed", "BudgetSpent"), True)


def test_calls_in_flight_count_against_the_ceiling(project, ready):
    together = threading.Barrier(4)

    def overlapping(request):
        with suppress(threading.BrokenBarrierError):
            together.wait(timeout=1)
        return writes(50)(request)

    model = greedy(team(plan_of(*"abcd"), **dict.fromkeys("abcd", overlapping)))
    ready(model, mission(team="dev", budget={"usd": 0.3}))
    project.runner("reconcile")
    assert 0.2 < model.usd() <= 0.3


def test_a_token_ceiling_holds_an_unpriced_model_and_raising_it_in_the_spec_goes_on(project, ready):
    model = greedy(writes(12))
    ready(model, mission(budget={"tokens": 30_000}), agent=OUTPUT, provider={"prices": {}})
    project.runner("reconcile")
    assert 20_000 < model.tokens() <= 30_000

    project.commit(mission(budget={"tokens": 200_000}))
    project.runner("reconcile")

    assert project.status("job") == ("Succeeded", "Unchecked", "job-1")
    assert project.sql("select cost_usd, input_tokens + output_tokens as tokens from runs") == [
        {"cost_usd": None, "tokens": model.tokens()}
    ]
    assert project.sql("select decision from approvals") == [{"decision": "withdrawn"}]


def test_a_run_without_a_budget_has_the_default_one(project, ready):
    server = ready(writes(), mission(), provider={"prices": {"m": {"input": 1, "output": 1000}}})
    project.runner("reconcile")
    assert (project.status("job")[:2], server.requests) == (("Waiting", "BudgetSpent"), [])


def test_nothing_is_spent_beyond_the_allowance_that_was_pushed(project, ready):
    def checking(request):
        lines = project.state_file(".jsonl").split("\n")
        allowed = [e["data"]["total"]["usd"] for e in map(json.loads, lines) if e["type"] == "allowance_set"]
        margins.append(allowed[-1] - model.usd())
        return writes(30)(request)

    margins, model = [], greedy(checking)
    ready(model, mission(budget={"usd": 0.3}), agent=OUTPUT)
    project.runner("reconcile")
    assert len(margins) > 10
    assert 0 <= min(margins) <= max(margins) < 0.1


def test_calls_of_unknown_cost_are_booked_at_their_worst(project, ready):
    answers = iter([hang_up(), call("read", path="a").without_usage(), say("Done.")])
    ready(lambda request: next(answers), mission(), agent=OUTPUT)
    project.runner("reconcile")
    calls = project.sql("select cost_source, cost_usd > 0.01 as worst from model_calls order by seq")
    assert [tuple(each.values()) for each in calls] == [
        ("estimated", True),
        ("estimated", True),
        ("spec", False),
    ]


def test_a_dollar_budget_for_an_unpriced_model_is_a_spec_error(project, ready):
    server = ready(writes(), mission(budget={"usd": 1}), provider={"prices": {}})
    assert "has no known price" in project.runner("validate", exits=1).stderr
    project.runner("reconcile", exits=1)
    assert server.requests == []


def test_a_pinned_model_keeps_its_price_when_the_specs_move_on(project, ready):
    model = greedy(lambda request: writes(50)(request) if request.step else call("ask_user", question="?"))
    server = ready(model, mission(budget={"usd": 0.1}), agent=OUTPUT)
    project.runner("reconcile")
    project.runner("answer", project.json("approvals")[0]["id"], "-1")
    prices = {"prices": {"next": {"input": 1, "output": 1}}}
    project.commit({"specs/crew.yaml": crew(server, provider=prices, agent={"model": "local/next"})})

    assert "BudgetSpent" in project.runner("reconcile").stdout
    assert model.usd() <= 0.1


def test_an_outage_that_may_be_billed_does_not_use_the_budget_up(project, ready):
    server = ready(lambda request: hang_up(), mission())
    assert "ProviderUnavailable" in project.runner("reconcile", exits=3).stdout
    assert len(server.requests) == 2
