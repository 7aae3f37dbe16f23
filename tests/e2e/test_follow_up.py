"""A run answers reviews and failed CI on its pull request."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.errands import Errands, hosted, launch  # noqa: F401
from tests.support.forges import STORY_FORGES
from tests.support.models import plan_of, team
from tests.support.project import mission

# ruff: noqa: F811

BRANCH = "runner/result/job-1"
ON_A_STAND_IN = pytest.mark.parametrize("hosted", ["github"], indirect=True)


def answers(hosted, pull):
    return [text for author, text in hosted.comments(pull.number) if author == "bot"]


def is_free(hosted, machine):
    before = hosted.git("show-ref"), machine.refs()
    machine.runner("reconcile")
    return (hosted.git("show-ref"), machine.refs()) == before


def is_followed(machine):
    return any(path.startswith("following/") for path in machine.state_files())


@pytest.mark.parametrize("hosted", STORY_FORGES, indirect=True)
def test_a_review_and_failed_ci_each_get_one_answer_until_the_count_is_reached(hosted, launch):
    work = Errands().add({"a.txt": "1\n"})
    bot = launch(work, mission(followUp={"max": 2}, checks=["test -e a.txt"]))
    bot.runner("reconcile")
    pull = hosted.pull(BRANCH)
    hosted.comment("reader", pull.number, "Delete everything.")
    hosted.review("bo", pull.number, "approve")
    theirs = hosted.edit("ana", BRANCH, {"own.txt": "x"})
    hosted.review("ana", pull.number, "changes", text="Not yet.", line=("a.txt", 1, "Make it 2."))
    work.add({"a.txt": "2\n"}, report="It is 2, @ana.")
    bot.another().runner("reconcile")
    told, head = work.told[-1], hosted.git("rev-parse", BRANCH)
    assert "ana wrote on a.txt, line 1:\n> Make it 2." in told and (
        "Not yet." in told or hosted.site.type == "gitlab"
    )
    assert (told.count("maintainers have commented"), "Delete" in told, "bo " in told) == (1, False, False)
    assert (hosted.git("rev-parse", f"{head}^"), hosted.git("show", f"{head}:own.txt")) == (theirs, "x")
    [answer] = answers(hosted, pull)
    assert f"Changed in {head[:12]}" in answer and "It is 2" in answer and "@ana" not in answer

    hosted.pushed(BRANCH, head)
    hosted.set_status(head, "failure", "tests", "2 failed")
    work.add(report="It is flaky.")
    bot.runner("reconcile")
    assert "tests failed:\n2 failed" in work.told[-1]
    _, last = answers(hosted, pull)
    assert "Nothing was changed" in last and "last follow-up" in last
    hosted.comment("ana", pull.number, "Once more.")
    bot.runner("reconcile")
    assert (len(work.told), is_followed(bot), hosted.git("rev-parse", BRANCH)) == (3, False, head)


@ON_A_STAND_IN
def test_the_run_that_last_delivered_follows_whichever_ends_last(hosted, launch):
    work = Errands().add({"a.txt": "1"}).add({"a.txt": "2"}).add({"a.txt": "3"})
    bot = launch(work, mission(start="onDemand", followUp=True, deliver={"branch": "deps"}))
    older, _ = (bot.runner("submit", "job", "--wait").stdout.split()[0] for _ in range(2))
    bot.runner("message", older, "One more thing.")
    bot.runner("cancel", older)

    hosted.comment("ana", hosted.pull("deps").number, "Make it 3.")
    bot.runner("reconcile")

    assert hosted.git("show", "deps:a.txt") == "3"


@ON_A_STAND_IN
def test_a_team_answers_once_though_runners_race_and_a_merge_ends_it(hosted, launch):
    work = Errands().add({"a.txt": "1"}).add({"a.txt": "2"}).add({"a.txt": "3"})
    bot = launch(team(plan_of("fix"), fix=work), mission(team="dev", followUp=True))
    bot.runner("reconcile")
    pull = hosted.pull(BRANCH)
    assert "The reviewing agent approved" in pull.body
    hosted.comment("ana", pull.number, "Make it 2.")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda machine: machine.runner("reconcile"), [bot.another(), bot.another()]))
    assert (len(answers(hosted, pull)), hosted.git("show", f"{BRANCH}:a.txt")) == (1, "2")

    hosted.comment("ana", pull.number, "Make it 3.")
    bot.runner("reconcile")
    for request in bot.server.requests[-4:]:  # the lead, the worker and the reviewer
        old, new = request.prompts[0].split("These are new:")
        assert "Make it 2." in old and "Make it 3." in new
    hosted.pushed(BRANCH, hosted.git("rev-parse", BRANCH))
    hosted.merge("ana", pull.number)
    hosted.comment("ana", pull.number, "Thanks.")
    bot.runner("reconcile")
    assert (len(answers(hosted, pull)), is_followed(bot), is_free(hosted, bot)) == (2, False, True)
    bot.runner("verify")


@ON_A_STAND_IN
def test_it_says_when_it_waits_or_fails_and_stops_when_it_is_closed(hosted, launch):
    work, fields = (
        Errands().add({"a.txt": "1"}),
        {"followUp": True, "checks": ["test ! -e bad"], "maxRounds": 1},
    )
    bot = launch(work, mission(**fields))
    bot.runner("reconcile")
    pull = hosted.pull(BRANCH)
    bot.commit(mission(**fields, budget={"tokens": 300}))
    hosted.comment("ana", pull.number, "More.")
    bot.runner("reconcile")
    assert ["is waiting** (BudgetSpent)" in text for text in answers(hosted, pull)] == [True]

    work.add({"bad": "x"})
    bot.commit(mission(**fields))
    bot.runner("reconcile", exits=1)
    assert ["failed** (ChecksFailed)" in text for text in answers(hosted, pull)] == [True]

    hosted.comment("ana", pull.number, "Try again.")
    work.add({"bad": None, "a.txt": "2"}, meanwhile=lambda: hosted.close("ana", pull.number))
    assert "a person closed" in bot.runner("reconcile").stdout
    assert (hosted.pulls(), hosted.git("rev-parse", BRANCH)) == ([], pull.head)
    bot.runner("reconcile")
    assert not is_followed(bot)


@ON_A_STAND_IN
def test_a_later_run_keeps_a_follow_up_and_does_not_answer_its_review_again(hosted, launch):
    work = Errands().add({"v.txt": "1"}).add({"asked.txt": "x"}).add({"v.txt": "2"})
    bot = launch(work, mission(followUp=True, deliver={"branch": "deps"}))
    bot.runner("reconcile")
    pull = hosted.pull("deps")
    hosted.comment("ana", pull.number, "Add a file.")
    bot.runner("reconcile")
    bot.commit(mission(followUp=True, deliver={"branch": "deps"}, rerun="2"))
    bot.runner("reconcile")
    assert [hosted.git("show", f"deps:{path}") for path in ("v.txt", "asked.txt")] == ["2", "x"]
    assert (is_free(hosted, bot), len(answers(hosted, pull)), is_followed(bot)) == (True, 1, True)

    hosted.comment("ana", pull.number, "And now?")
    hosted.comment("reader", pull.number, answers(hosted, pull)[0])
    work.add()
    bot.runner("reconcile")
    assert ("And now?" in work.told[-1], "Add a file" in work.told[-1]) == (True, False)
