import random
import subprocess
import sys
from collections import defaultdict

import duckdb
import pytest

import runner
from runner.core.errors import RunnerError
from tests.docs.generate import ROOT
from tests.docs.test_manual import blocks
from tests.history import raw, synthetic
from tests.support.deploying import policy
from tests.support.model_server import call, say
from tests.support.project import mission, new_project

FIGURES = (
    "runs",
    "calls",
    "input_tokens",
    "cached_tokens",
    "output_tokens",
    "estimated_calls",
    "unpriced_calls",
)


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """A project with a made-up history, and each of its charges with the start of its run."""
    project = new_project(tmp_path_factory.mktemp("story"))
    synthetic.fill(project, 60, seed=3)
    charges = [
        charge | {"run": run, "started": journal[0]["data"]}
        for run, journal in raw.journals(project).items()
        for charge in raw.charges(journal)
    ]
    return project, charges


def keys(charge, by):
    started = charge["started"]
    if by == "label":
        return [f"{name}={value}" for name, value in started["labels"].items()] or [None]
    known = {
        "day": charge["time"][:10],
        "month": charge["time"][:7],
        "label:owner": started["labels"].get("owner"),
    }
    return [(started | charge | known)[by]]


def summed(charges):
    priced = [each["usd"] for each in charges if each["usd"] is not None]
    counts = (
        len({each["run"] for each in charges}),
        len(charges),
        *(sum(each[name] for each in charges) for name in ("input", "cached", "output", "is_estimate")),
        len(charges) - len(priced),
    )
    saved = [each["saved"] for each in charges if each["saved"] is not None]
    return dict(zip(FIGURES, counts, strict=True)) | {
        "cost_usd": pytest.approx(sum(priced)) if priced else None if charges else 0,
        "estimated_usd": pytest.approx(sum(each["usd"] or 0 for each in charges if each["is_estimate"])),
        "saved_usd": pytest.approx(sum(saved)) if saved else None,
    }


def assert_agrees(shown, charges, by):
    groups = defaultdict(list)
    for charge in charges:
        for key in keys(charge, by):
            groups[key].append(charge)
    expected = {key: summed(group) for key, group in groups.items()} | {"total": summed(charges)}
    found = {row[by]: row for row in shown["groups"]} | {"total": shown["total"]}
    assert {key: {name: row[name] for name in expected["total"]} for key, row in found.items()} == expected


@pytest.mark.parametrize(
    "by", ["mission", "team", "agent", "model", "label", "label:owner", "day", "month", "run"]
)
def test_figures_agree_with_a_sum_over_the_journals(story, by):
    project, charges = story
    chance = random.Random(by)
    assert_agrees(project.json("costs", "--by", by), charges, by)

    since, until = sorted(each["time"][:10] for each in chance.sample(charges, 2))
    option, value, matches = chance.choice(
        [
            ("--team", "dev", lambda started: started["team"] == "dev"),
            ("--label", "owner=web", lambda started: started["labels"] == {"owner": "web"}),
            ("--mission", "job1", lambda started: started["mission"] == "job1"),
        ]
    )
    chosen = [each for each in charges if since <= each["time"][:10] <= until and matches(each["started"])]
    shown = project.json("costs", "--by", by, "--since", since, "--until", until, option, value, "--offline")
    assert_agrees(shown, chosen, by)


def test_estimates_and_unpriced_calls_are_shown_as_such(story):
    project, charges = story
    lines = {line.split()[0]: line for line in project.runner("costs", "--by", "model").stdout.splitlines()}

    assert lines["local/free"].endswith(" unpriced")
    estimated = sum(each["usd"] or 0 for each in charges if each["is_estimate"])
    unpriced = sum(each["usd"] is None for each in charges)
    assert f"${estimated:.2f}"[:4] in lines["total"].partition("  $")[2]
    assert lines["total"].endswith(f"of it estimated, and {unpriced} unpriced calls")


def test_two_periods_are_compared(story):
    project, charges = story
    days = sorted({each["time"][:10] for each in charges})
    periods = days[len(days) // 2][:7], f"{days[-9]}..{days[-2]}"

    old, new = project.json("costs", "--by", "team", "--compare", *periods)

    assert_agrees(old, [each for each in charges if each["time"].startswith(periods[0])], "team")
    assert_agrees(new, [each for each in charges if days[-9] <= each["time"][:10] <= days[-2]], "team")
    [docs] = [[row["cost_usd"] for side in (old, new) for row in side["groups"] if row["team"] == "docs"]]
    assert (
        f"{docs[1] / docs[0] - 1:+.0%}"
        in project.runner("costs", "--by", "team", "--compare", *periods).stdout
    )


def test_subtasks_checks_and_reviews_agree_with_the_journals(story):
    project, charges = story
    found = [event | {"run": run} for run, journal in raw.journals(project).items() for event in journal]
    [row] = project.sql("""SELECT
        (SELECT count(*) FROM subtasks WHERE outcome = 'merged') AS merged,
        (SELECT sum(cost_usd) FROM subtasks WHERE role = 'implementer') AS usd,
        (SELECT count(*) FROM checks WHERE NOT passed) AS failed,
        (SELECT count(*) FROM reviews WHERE verdict = 'revise') AS revised""")

    assert row == {
        "merged": sum(each["type"] == "merged" for each in found),
        "usd": pytest.approx(sum(each["usd"] for each in charges if "/" in (each["task"] or ""))),
        "failed": sum(each["type"] == "checked" and each["data"]["exit_code"] for each in found),
        "revised": sum(each["data"].get("verdict") == "revise" for each in found),
    }


def test_other_programs_get_the_same_views(story):
    project, charges = story
    query = "SELECT count(*), (SELECT count(*) FROM results) > 0 FROM model_calls"
    script = f"import runner; print(runner.connect('clone', offline=True).sql({query!r}).fetchall())"
    path = project.runner("sql", "--init").stdout.strip()
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=project.path.parent, env=project.env
    )

    with pytest.raises(RunnerError, match="is missing"):
        runner.connect(project.path / "nowhere")
    assert printed.decode().strip() == str([(len(charges), True)])
    with open(path) as file:  # noqa: PTH123
        assert duckdb.connect().execute(file.read()).execute(query).fetchall() == [(len(charges), True)]


@pytest.mark.parametrize(
    ("arguments", "warning"),
    [
        (["--team", "deb"], "no run has had the team 'deb'. Did you mean 'dev'?"),
        (["--label", "owner=webb", "--mission", "job1"], "label 'owner=webb'. Did you mean 'owner=web'?"),
        (["--compare", "14d", "7d"], "the periods overlap"),
        (["--compare", "HEAD~1", "HEAD"], "the same runs"),
    ],
)
def test_a_likely_slip_gets_a_warning(story, arguments, warning):
    [line] = story[0].runner("costs", *arguments).stderr.splitlines()
    assert warning in line


def test_the_manuals_examples_run(story):
    [commands] = blocks(ROOT / "docs/costs.md", "sh")
    [script] = blocks(ROOT / "docs/sql.md", "python")
    project = story[0]

    assert all(project.runner(*line.split()[1:]).stdout for line in commands.splitlines())
    assert b"job1" in subprocess.check_output(
        [sys.executable, "-c", script], cwd=project.path, env=project.env
    )


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--by", "colour"], "cannot be grouped by 'colour'"),
        (["--by", "label:"], "cannot be grouped by 'label:'"),
        (["--since", "last week"], "'last week' is not a time"),
        (["--compare", "2027-03..2027-01", "7d"], "ends before it starts"),
        (["--compare", "nowhere", "7d"], "'nowhere' is no commit of the spec branch"),
        (["--rollback=--all"], "'--all' is no commit"),
        (["--by", "team", "pending"], "not for that command"),
    ],
)
def test_a_wrong_question_is_a_usage_error(story, arguments, complaint):
    assert complaint in story[0].runner("costs", *arguments, exits=2).stderr


def test_real_runs_with_their_savings_budgets_revisions_and_rollback(project, ready):
    def respond(request):
        name = request.prompts[0].partition("Do ")[2].partition(".")[0]
        act = (
            call("ask_user", question="Which?") if name == "waits" else call("write", path=name, content="x")
        )
        return (say("Done.") if request.step else act).with_usage(1000, 100, cached=400)

    prices = {"prices": {"m": {"input": 2, "output": 10, "cacheRead": 0.5}}}
    ready(respond, mission("old") | mission("kept"), provider=prices)
    first, each = project.git("rev-parse", "HEAD"), (600 * 2 + 400 * 0.5 + 100 * 10) / 1e6
    project.runner("reconcile")
    project.git("pull", "-q", "--no-rebase", "--no-edit", "origin", "runner/result/kept-1")
    project.git("tag", "good")
    project.git("pull", "-q", "--no-rebase", "--no-edit", "origin", "runner/result/old-1")
    project.commit(
        mission("open") | mission("waits", budget={"usd": 2}) | policy(budgets=[{"per": "day", "usd": 9}])
    )
    project.runner("reconcile")

    shown = project.json("costs", "--by", "revision")
    assert [(row["revision"], row["cost_usd"]) for row in shown["groups"]] == [
        (first, pytest.approx(4 * each)),
        (project.git("rev-parse", "HEAD"), pytest.approx(3 * each)),
    ]
    assert shown["total"]["saved_usd"] == pytest.approx(7 * 400 * 1.5 / 1e6)
    left = {budget["budget"].partition("/")[0]: budget["left"]["usd"] for budget in shown["budgets"]}
    assert left == {"Policy": pytest.approx(9 - 7 * each), "waits-1": pytest.approx(2 - each)}
    assert [side["total"]["calls"] for side in project.json("costs", "--compare", "good", "HEAD")] == [4, 3]
    assert [row["revision"] for row in project.json("quality", "--by", "revision", exits=1)["groups"]] == [
        row["revision"] for row in shown["groups"]
    ]
    lost = project.another().json("costs", "--rollback", "HEAD~2")
    assert {run["run"]: (run["kind"], run["calls"]) for run in lost["runs"]} == {
        "old-1": ("merged", 2),
        "open-1": ("unmerged", 2),
        "waits-1": ("unfinished", 1),
    }
    assert (
        "discards $0.0048 of merged work" in project.runner("costs", "--rollback", "good", "--offline").stdout
    )

    project.commit(policy(budgets=[{"per": "day", "usd": 5}]))
    assert project.json("costs")["budgets"][0]["ceiling"] == {"usd": 5}
    imported = project.runner("costs", env={"PYTHONPROFILEIMPORTTIME": "1"}, cold=True)
    assert ("$4.98" in imported.stdout, "duckdb" in imported.stderr, "runner.spec" in imported.stderr) == (
        True,
        True,
        False,
    )
