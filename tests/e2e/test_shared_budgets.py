"""Budgets that runs share, budgets of time, and using a budget up."""

from tests.support.deploying import only_request, policy
from tests.support.model_server import call
from tests.support.models import greedy, in_order, writes
from tests.support.project import crew, mission

OUTPUT = {"maxOutputTokens": 1000}


def missions(*names, **fields):
    return {path: each for name in names for path, each in mission(name, **fields).items()}


def phases(project):
    return {row["name"]: row["phase"] for row in project.json("status") if row["kind"] == "Mission"}


def test_one_request_raises_a_shared_budget_for_all_and_other_runs_are_not_held_up(project, ready):
    web = greedy(writes(12))
    budget = policy(budgets=[{"match": {"labels": {"owner": "web"}}, "per": "month", "usd": 0.4}])
    files = missions("a", "b", "c", labels={"owner": "web"}) | mission("free") | budget
    server = ready(lambda r: writes(12)(r) if "Do free." in r.prompts[0] else web(r), files, agent=OUTPUT)

    project.runner("reconcile")

    assert 0.7 * 0.4 < web.usd() <= 0.4
    assert phases(project) == {"a": "Waiting", "b": "Waiting", "c": "Waiting", "free": "Succeeded"}
    request, refs, calls = only_request(project), project.refs(), len(server.requests)
    project.another().runner("reconcile")
    assert (project.refs(), len(server.requests), request["subject"]["newCeiling"]) == (
        refs,
        calls,
        {"usd": 0.8},
    )

    project.runner("suspend", request["run"])
    project.runner("approve", request["id"])
    project.runner("reconcile")
    assert sorted(phases(project).values()) == ["Succeeded"] * 3 + ["Suspended"]
    project.runner("resume", request["run"])
    project.runner("reconcile")

    assert (set(phases(project).values()), web.usd() <= 0.8) == ({"Succeeded"}, True)


def test_a_new_budget_counts_what_the_period_has_seen_and_a_refusal_stands(project, ready):
    server = ready(lambda request: writes()(request).with_usage(5000, 10), mission("early"))
    project.runner("reconcile")
    project.commit(mission("late") | policy(budgets=[{"per": "day", "tokens": 12_000}]))
    project.runner("reconcile")
    project.runner("reject", only_request(project)["id"])
    project.commit(mission("later"))
    project.runner("reconcile")
    assert (project.status("later")[:2], project.json("approvals")) == (("Waiting", "SharedBudgetSpent"), [])
    assert len(server.requests) == 2

    project.commit(policy(budgets=[{"per": "day", "tokens": 100_000}]))
    project.runner("reconcile")

    assert set(phases(project).values()) == {"Succeeded"}


def test_a_shared_budget_in_dollars_needs_prices(project, serve):
    unpriced = crew(serve(writes()), provider={"prices": {}})
    project.commit({"specs/crew.yaml": unpriced} | mission() | policy(budgets=[{"per": "day", "usd": 1}]))
    assert "a shared budget is in dollars" in project.runner("validate", exits=1).stderr


def test_time_runs_out_in_the_middle_of_a_command_and_waiting_is_free(project, ready):
    server = ready(in_order(call("run", command="sleep 600")), mission(budget={"time": "6s"}))
    assert "Waiting (BudgetSpent)" in project.runner("reconcile").stdout
    request = only_request(project)
    assert (
        request["subject"]["spent"]["seconds"] > 5,
        request["subject"]["newCeiling"]["seconds"] >= 12,
    ) == (True, True)

    project.runner("approve", request["id"])
    project.runner("reconcile")

    assert (project.status("job")[0], "stopped during" in server.requests[-1].results[0]) == (
        "Succeeded",
        True,
    )


def test_time_is_shared_too(project, ready):
    sleeps = in_order(call("run", command="sleep 600"))
    ready(sleeps, missions("a", "b") | policy(budgets=[{"per": "day", "time": "6s"}]))
    project.runner("reconcile")
    assert only_request(project)["subject"]["ceiling"] == {"seconds": 6}


def test_a_budget_that_is_small_beside_the_output_limit_is_still_used(project, ready):
    server = ready(lambda request: writes(99)(request).with_usage(1000, 200), mission(budget={"usd": 0.12}))

    project.runner("reconcile")

    assert 0.7 * 0.12 < project.json("show", "job")["cost_usd"] <= 0.12
    limits = [request.output_limit for request in server.requests]
    assert (limits[0], limits[-1]) == (8000, 500)
