"""Forecasts and backtests, against sums over the raw journals and against what the engine then does."""

import json
import random
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime
from statistics import fmean

import pytest
from pytest import approx

from runner.history.forecast import candidates, estimate
from runner.history.forecast.similar import Sample, Similar
from runner.models.messages import Usage
from runner.spec.catalog import load
from tests.history import journals, raw, synthetic
from tests.support.model_server import call
from tests.support.models import in_order
from tests.support.project import mission, spec

LARGE = synthetic.PRICES["large"]


def edited(**changes):
    specs = synthetic.specs()["specs/all.yaml"]
    for each in specs:
        each["spec"] |= changes.get(each["metadata"]["name"].replace("-", "_"), {})
    return {"specs/all.yaml": specs}


def policy(**fields):
    return {"specs/policy.yaml": spec("Policy", "house", **fields)}


def at_large(charge):
    """Only a reply has a saving, and true tokens. The rest stays as booked."""
    if charge["saved"] is None:
        return charge["usd"]
    fresh = charge["input"] - charge["cached"]
    return (
        fresh * LARGE["input"] + charge["cached"] * LARGE["cacheRead"] + charge["output"] * LARGE["output"]
    ) / 1e6


def backtests(rows, type):
    return [row["backtest"] for row in rows if row.get("backtest", {}).get("type") == type]


def tool_calls(journal):
    asked = {}
    for event in journal:
        if event["type"] == "model_replied":
            asked[event["task"]] = event["data"]["reply"]["parts"][0]
        elif event["type"] == "tool_finished":
            yield event["seq"], asked[event["task"]]["tool"], json.loads(asked[event["task"]]["text"])


def test_the_figures_agree_with_the_raw_journals(project):
    synthetic.fill(project, 50, days=40, seed=5)
    past = dict(sorted(raw.journals(project).items(), key=lambda each: each[1][0]["time"], reverse=True))
    charges = {run: raw.charges(journal) for run, journal in past.items()}
    started = {run: journal[0]["data"] for run, journal in past.items()}
    rules = [
        {"match": {"tool": "search", "arguments": {"pattern": "s*"}, "team": "dev"}, "decision": "deny"},
        {"match": {"tool": "run", "labels": {"owner": "web"}}, "decision": "requireApproval"},
    ]
    project.write(
        edited(coder_small={"model": "local/large"})
        | policy(rules=rules, budgets=[{"match": {"team": "docs"}, "per": "month", "tokens": 10**6}])
        | mission("new", team="dev", budget={"usd": 0.5})
        | mission("gratis", agent="coder-free")
        | {"specs/s.yaml": spec("Schedule", "s", every="1d", mission={"team": "docs", "goal": "Go."})}
    )
    rows = project.json("plan", env={"RUNNER_SUMMARY": str(project.home / "plan.md")})
    forecasts = {row["mission"]: row["forecast"] for row in rows if "forecast" in row}

    def samples(**like):
        alike = [run for run in past if like.items() <= started[run].items()]
        known = [run for run in alike if not any(each["is_estimate"] for each in charges[run])]
        return known, len(alike) - len(known)

    runs, left_out = samples(team="dev")
    costs, new = sorted(sum(map(at_large, charges[run])) for run in runs), forecasts["new"]
    assert (new["basis"], new["runs"], new["left_out"]) == (["team dev"], runs, left_out) and left_out
    outer = (len(runs) + 1) // 10
    assert [*new["usd"].values()][:3] == approx([fmean(costs), costs[outer - 1], costs[-outer]])
    assert (new["ceiling"]["usd"], new["over_budget"]) == (0.5, sum(cost > 0.5 for cost in costs))

    month, costs = forecasts["s"], [sum(map(at_large, charges[run])) for run in samples(team="docs")[0]]
    assert month["slots"] == month["days"] and month["usd"]["expected"] == approx(
        month["days"] * fmean(costs)
    )
    assert month["usd"]["low"] == approx(month["days"] * min(costs)), "borrowed runs do not even out"
    assert month["ceiling"] == {"usd": 5 * month["days"], "tokens": 10**6}

    gratis = forecasts["gratis"]
    assert (gratis["usd"], gratis["unpriced"], gratis["ceiling"]) == (None, ["local/free"], {"tokens": 10**7})
    assert gratis["runs"] == samples(agent="coder-free")[0] != [] and "$" not in gratis["text"]

    moved = [run for run in past if started[run]["team"] or started[run]["agent"] == "coder-small"]
    bills = [each for run in moved for each in charges[run] if not each["is_estimate"]]
    total = backtests(rows, "prices")[0]
    assert (total["runs"], total["left_out"] + len(bills)) == (
        len(moved),
        sum(len(charges[r]) for r in moved),
    )
    assert total["before"]["cost_usd"] == approx(sum(each["usd"] for each in bills))
    assert total["after"]["cost_usd"] == approx(sum(map(at_large, bills)))

    expected = defaultdict(list)
    for run, (seq, tool, arguments) in ((id, each) for id in past for each in tool_calls(past[id])):
        if tool == "search" and started[run]["team"] == "dev" and arguments["pattern"].startswith("s"):
            expected["deny"].append((run, seq))
        elif tool == "run" and started[run]["labels"].get("owner") == "web":
            expected["requireApproval"].append((run, seq))
    ruled = {each["decision"]: each for each in backtests(rows, "policy")}
    assert {name: each["calls"] for name, each in ruled.items()} == {k: len(v) for k, v in expected.items()}
    assert all(
        (one["run"], one["step"]) in expected[name] for name in ruled for one in ruled[name]["examples"]
    )

    spent, stopped, longest = defaultdict(int), defaultdict(int), defaultdict(int)
    shared = [(each, run) for run in past if started[run]["team"] == "docs" for each in charges[run]]
    for charge, run in sorted(shared, key=lambda each: each[0]["time"]):
        period, output = charge["time"][:7], 0 if charge["saved"] is None else 2 * longest[run] or 8000
        stopped[period] += bool(stopped[period]) or spent[period] + charge["input"] + output > 10**6
        spent[period] += charge["input"] + charge["output"]
        longest[run] = max(longest[run], charge["output"])
    [budget] = [each for each in backtests(rows, "budget") if "per" in each["budget"]]
    assert budget["stopped_calls"] == sum(stopped.values()) > 0

    this_month = spent[f"{datetime.now(UTC):%Y-%m}"]
    project.write(mission("new", team="docs"))
    project.git("fetch", "-q", "origin", "runner/state:refs/remotes/origin/runner/state")
    shown = project.runner("plan", "--offline").stdout
    assert f"a month for team docs binds, with {max(0, 10**6 - this_month):,} tokens left." in shown
    comment = (project.home / "plan.md").read_text()
    assert all(each["text"] in comment for each in (new, month, total, budget, *ruled.values()))
    assert total["text"] in shown and "for the same tokens" in total["text"]

    project.lose_cache()
    project.write(edited() | {"specs/policy.yaml": None})
    unaided = project.json("plan")
    assert unaided[0]["forecast"]["runs"] and not list(project.cache.glob("*/sql"))
    project.sql("FROM runs")
    assert project.json("plan") == unaided

    # Without the cache, only an id tells whose run it is.
    work = {"agent": "coder", "goal": "Lint.", "forEach": ["api", "web-api", "webapi"]}
    specs = [
        spec("Agent", "coder", model="openai/gpt-4o"),
        spec("Schedule", "hourly", every="1h", mission=work),
        spec("Trigger", "pushed", events=["push"], mission=work),
    ]
    catalog = load({f"specs/{at}.yaml": json.dumps(each).encode() for at, each in enumerate(specs)})
    for item in work["forEach"]:
        assert candidates._mission_of(catalog, f"hourly-20270104T1400Z-{item}") == f"hourly.{item}"
        assert candidates._mission_of(catalog, f"pushed-{item}-1a2b3c4-5d6e") == f"pushed.{item}"


def test_a_backtest_foretells_what_the_engine_does_and_a_resumed_run_has_what_is_left(project, ready):
    steps = (
        call("write", path="./a/../notes.txt", content="@ana `x`\n"),
        call("run", command="echo 1 > deps.lock"),
        call("run", command="echo 1 > other.txt"),
    )
    server = ready(in_order(*steps), mission())
    forecast = project.json("plan")[0]["forecast"]
    assert forecast["text"] == "No similar run to go by. The ceiling is $5.00 and 10,000,000 tokens."
    project.runner("reconcile")
    assert project.json("plan") == [] and not list(project.cache.glob("*/sql"))

    rules = [{"match": {"tool": "write", "path": ["*.lock", "/notes.txt"]}, "decision": "deny"}]
    change = policy(rules=rules) | mission(rerun="2") | mission("poor", budget={"usd": 0.01})
    project.write(change | {"specs/off.yaml": spec("Settings", "default", forecasts=False)})
    assert "forecast" not in project.json("plan")[0] and not list(project.cache.glob("*/sql"))
    asked, rows = len(server.requests), project.json("plan", "--forecast")
    assert rows[0]["forecast"]["usd"] is None and len(server.requests) == asked
    assert rows[0]["forecast"]["text"].startswith("Too little history for a forecast: 1 run of mission job")
    foretold = sorted(one["step"] for each in backtests(rows, "policy") for one in each["examples"])

    project.commit(change | {"specs/off.yaml": None})
    project.runner("reconcile")
    calls = project.sql("SELECT run, seq, outcome FROM tool_calls ORDER BY run, seq")
    assert [each["outcome"] for each in calls] == ["ok"] * 3 + ["rejected", "error", "ok"]
    assert foretold == [each["seq"] for each in calls[:2]]

    # `poor` waits before its first call, though its whole run would cost less than its budget.
    [request] = project.json("approvals")
    project.runner("approve", request["id"])
    project.commit()
    project.write(mission(rerun="2", budget={"usd": 0.01}))
    rows = project.json("plan")
    assert (rows[0]["action"], rows[0]["forecast"]["ceiling"]) == ("resume", request["subject"]["newCeiling"])
    assert backtests(rows, "budget")[0]["stopped_runs"] == 2
    assert "Forecast" not in project.runner("plan", "--no-forecast").stdout


def test_long_calls_are_repriced_in_their_own_tier_and_unpriced_ones_are_not_zero(project, state):
    def use(model):
        return {"specs/solo.yaml": spec("Agent", "solo", model=model)} | mission(
            agent="solo", start="onDemand"
        )

    def asking(tokens):
        asked, replied = journals.model_call()
        return asked, replace(replied, reply=replace(replied.reply, usage=Usage(tokens, output_tokens=20)))

    project.commit(use("openai/unlisted"))
    state.commit(
        journals.journal("job-1", *asking(200_000), *asking(200_001), *asking(1000), journals.FINISHED)
    )
    project.write(use("anthropic/claude-sonnet-4-5"))
    [repriced] = backtests(project.json("plan"), "prices")
    short, long = 201_000 * 3 + 40 * 15, 200_001 * 6 + 20 * 22.5
    assert repriced["after"]["cost_usd"] == approx((short + long) / 1e6)
    assert repriced["text"] == "1 run would have cost $1.80, against unpriced, for the same tokens."


def test_runs_that_a_shared_budget_has_no_room_for_are_counted(project, state):
    state.commit(journals.finished(*(f"job-old{number}" for number in range(6))))
    policy = spec("Policy", "p", budgets=[{"per": "day", "tokens": 100}])
    project.write(mission() | {"specs/p.yaml": [policy, spec("Agent", "coder", model="openai/gpt-5")]})
    assert "6 of those runs would not fit" in project.runner("plan").stdout


@pytest.mark.parametrize("count", [5, 9, 19, 30])
def test_a_range_holds_as_often_as_it_claims(count):
    """Each of the values is held out in turn."""
    values = [1.3**power for power in range(count + 1)]
    ranges = {value: estimate.of_one([each for each in values if each != value]) for value in values}
    held = fmean(each.low <= value <= each.high for value, each in ranges.items())
    assert held == approx(ranges[1].coverage)


def test_the_range_of_a_month_holds_about_as_often_as_it_claims():
    chance, held = random.Random(0), []
    for _ in range(500):
        costs = [chance.lognormvariate(0, 0.5) for _ in range(40)]
        month = estimate.of_many(costs[:10], 30, are_own=True)
        held.append(month.low <= sum(costs[10:]) <= month.high)
    assert fmean(held) == approx(0.8, abs=0.05)


def test_a_run_that_has_begun_is_forecast_by_what_was_left_of_longer_ones():
    similar = Similar(
        samples=(Sample("short", 100, 1.0), Sample("long", 400, 2.0), Sample("free", 200, None))
    )
    assert similar.beyond(100).samples == (("long", 300, 1.5), ("free", 100, None))
