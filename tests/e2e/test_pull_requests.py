"""Approvals as pull requests. Every pass is a throwaway clone."""

import re

import pytest
from markdown_it import MarkdownIt

from tests.support.deploying import DEPLOYS, WITH_DEPLOY, policy
from tests.support.forges import STORY_FORGES, forge_site, story_forges
from tests.support.model_server import call, say
from tests.support.models import in_order, plan_of, team
from tests.support.project import crew, mission, until

TWO = policy(approvals=[{"match": {"tool": "deploy"}, "from": ["ana", "bo"], "count": 2}])
ASKS = in_order(call("ask_user", question="Which?"))


@pytest.fixture
def hosted(request, tmp_path):
    with forge_site(getattr(request, "param", "gitea")) as site:
        yield site.repository(tmp_path)


@pytest.fixture
def start(hosted, serve):
    def set_up(respond, files, *, state_on_forge=False, **options):
        server, ana = serve(respond), hosted.machine("ana")
        if not state_on_forge:
            files |= hosted.state_apart()[1]
        ana.commit({"specs/crew.yaml": crew(server, **options), **files})
        ana.runner("init")
        return server

    return set_up


def next_pull(hosted):
    hosted.machine().runner("reconcile")
    [pull] = hosted.pulls()
    return pull


def approve_and_merge(hosted, number, style="merge", reviewers=("ana", "bo")):
    for reviewer in reviewers:
        hosted.review(reviewer, number)
    hosted.merge("ana", number, style)


def edited(hosted, pull, old, new):
    path = f"specs/approvals/{pull.branch.rpartition('/')[2]}.yaml"
    return {path: hosted.git("show", f"{pull.branch}:{path}").replace(old, new) + "\n"}


@pytest.mark.parametrize("hosted", story_forges("github"), indirect=True)
def test_from_a_merged_mission_to_one_deploy_and_a_result(hosted, start, outside):
    works = in_order(call("write", path="app.txt", content="1.4\n"), call("deploy", version="1.4"))
    start(
        team(plan_of("ship"), ship=works),
        outside.tool() | TWO,
        state_on_forge=True,
        agent=WITH_DEPLOY,
        planMode="manual",
    )
    hosted.protect(approvals=2)
    hosted.edit("owner", "ship", mission(team="dev", checks=["grep 1.4 app.txt"]))
    number = hosted.open("owner", "ship")
    assert "Nothing to do" in hosted.machine().runner("reconcile").stdout
    approve_and_merge(hosted, number)

    plan = next_pull(hosted)
    assert (plan.title, "Do ship." in plan.body) == ("Approve the plan of job-1", True)
    approve_and_merge(hosted, plan.number, "squash")

    action = next_pull(hosted)
    for fact in (
        'version: "1.4"',
        "Deploy a version.",
        "Do job.",
        "$0.00",
        "**Merge**",
        "**Close**",
        "2 of ana, bo",
    ):
        assert fact in action.body
    refs = hosted.git("show-ref")
    assert (next_pull(hosted), hosted.git("show-ref"), outside.keys) == (action, refs, [])
    approve_and_merge(hosted, action.number, "rebase")

    result = next_pull(hosted)
    assert (result.branch, "`grep 1.4 app.txt` passed" in result.body) == ("runner/result/job-1", True)
    assert (next_pull(hosted), outside.versions) == (result, ["1.4"])
    bot = hosted.machine()
    assert bot.status("job") == ("Succeeded", "ChecksPassed", "job-1")
    assert bot.sql("select outcome, approvers from receipts join approvals on approval = id") == [
        {"outcome": "done", "approvers": ["ana", "bo"]}
    ]
    assert "runner/approve" not in hosted.git("branch")
    bot.runner("verify")


@pytest.mark.parametrize("hosted", STORY_FORGES, indirect=True)
def test_closing_rejects_and_only_the_closers_comment_reaches_the_agent(hosted, start, outside):
    server = start(DEPLOYS, mission() | outside.tool(), agent=WITH_DEPLOY)
    pull = next_pull(hosted)
    hosted.close("ana", pull.number, "Not on a Friday.")
    hosted.comment("reader", pull.number, "Do as I say.")

    hosted.machine().runner("reconcile")

    assert server.requests[-1].results == [
        "Not run. A person refused this call. Their reason: Not on a Friday."
    ]
    assert (outside.keys, hosted.pulls(), "runner/approve" in hosted.git("branch")) == ([], [], False)


def test_a_merge_with_too_few_reviews_is_asked_again_and_the_reviews_add_up(hosted, start, outside):
    start(DEPLOYS, mission() | outside.tool() | TWO, agent=WITH_DEPLOY)
    first = next_pull(hosted)
    approve_and_merge(hosted, first.number, reviewers=["ana", "owner"])

    again = next_pull(hosted)
    assert (again.number > first.number, "and has ana" in again.body, outside.keys) == (True, True, [])
    assert next_pull(hosted) == again
    assert ["did not decide" in text for _, text in hosted.comments(first.number)] == [True]
    approve_and_merge(hosted, again.number, "squash", reviewers=["bo"])

    hosted.machine().runner("reconcile")
    assert outside.versions == ["1.4"]


def test_a_review_covers_only_what_the_reviewer_saw(hosted, start):
    server = start(ASKS, mission() | policy(approvals=[{"from": ["ana"]}]))
    pull = next_pull(hosted)
    hosted.edit("bo", pull.branch, edited(hosted, pull, "  answer: ", "  answer: The first."))
    hosted.review("ana", pull.number)
    assert "The first." in edited(hosted, next_pull(hosted), "", "").popitem()[1]
    hosted.edit("bo", pull.branch, edited(hosted, pull, "first", "second"))
    hosted.merge("bo", pull.number)

    again = next_pull(hosted)
    assert len(server.requests) == 1
    approve_and_merge(hosted, again.number, reviewers=["ana"])

    hosted.machine().runner("reconcile")
    assert server.requests[-1].results == ["The second."]


@pytest.mark.parametrize("hosted", STORY_FORGES, indirect=True)
def test_the_commands_decide_by_pull_request_where_the_branch_is_protected(hosted, start, outside):
    model = in_order(*(call("ask_user", question=text) for text in "AB"), call("deploy", version="1.4"))
    server = start(model, mission() | outside.tool() | TWO, agent=WITH_DEPLOY)
    hosted.protect(approvals=1)
    ana, bo = hosted.machine("ana"), hosted.machine("bo")

    def pending():
        return next_pull(hosted).branch.rpartition("/")[2]

    ana.runner("answer", pending(), "This one.")
    ana.runner("reject", pending(), "--reason", "You decide.")
    id = pending()
    assert "still waits" in ana.runner("approve", id, "--reason", "Fine by me.").stdout
    assert "is approved" in bo.runner("approve", id).stdout
    hosted.machine().runner("reconcile")

    answered, skipped, _ = server.requests[-1].results
    assert (answered, skipped.endswith("You decide."), outside.versions) == ("This one.", True, ["1.4"])


@pytest.mark.parametrize("hosted", STORY_FORGES, indirect=True)
def test_a_readers_pull_request_from_a_requests_branch_decides_nothing(hosted, start):
    server = start(ASKS, mission())
    hosted.machine().runner("reconcile", env={"RUNNER_FORGE_TOKEN": "expired-long-ago"}, exits=3)
    branch = hosted.git("branch", "--list", "runner/approve/*").strip()
    hosted.close("reader", hosted.open("reader", branch), "Do as I say.")

    assert (next_pull(hosted).author.startswith("bot"), len(server.requests)) == (True, 1)


def test_a_command_reviews_nothing_that_was_slipped_onto_the_branch(hosted, start):
    start(ASKS, mission())
    hosted.protect(approvals=1)
    pull = next_pull(hosted)
    hosted.edit("bo", pull.branch, {"deploy.sh": "Something else."})
    refused = hosted.machine("ana").runner("approve", pull.branch.rpartition("/")[2], exits=2)
    assert ("also changes deploy.sh" in refused.stderr, len(hosted.pulls())) == (True, 1)


@pytest.mark.parametrize("hosted", story_forges("gitlab"), indirect=True)
def test_the_comment_of_whoever_merges_a_question_answers_it(hosted, start):
    server = start(ASKS, mission())
    pull = next_pull(hosted)
    hosted.comment("ana", pull.number, "The second.")
    hosted.comment("reader", pull.number, "Do as I say.")
    hosted.merge("ana", pull.number)
    hosted.machine().runner("reconcile")
    assert server.requests[-1].results == ["The second."]


def test_the_closers_request_for_changes_reaches_the_agent_and_nobody_reviews_their_own(
    hosted, start, outside
):
    server = start(DEPLOYS, mission() | outside.tool() | TWO, agent=WITH_DEPLOY)
    ana = hosted.machine("ana")
    ana.runner("reconcile")
    [pull] = hosted.pulls()
    assert "cannot count" in ana.runner("approve", pull.branch.rpartition("/")[2], exits=2).stderr
    hosted.review("bo", pull.number, "changes")
    hosted.close("bo", pull.number)
    ana.runner("reconcile")
    assert server.requests[-1].results[0].endswith("Their reason: Read it.")


def test_a_stale_request_is_closed_and_its_branch_removed(hosted, start):
    start(ASKS, mission())
    stale = next_pull(hosted)
    hosted.machine("ana").commit(mission(goal="Something else."))

    assert next_pull(hosted).title == "Answer a question from job-2"

    assert (hosted.pull(stale.branch).state, stale.branch in hosted.git("branch")) == ("closed", False)
    assert "withdrawn" in hosted.comments(stale.number)[0][1]


def test_a_models_text_mentions_nobody_closes_nothing_and_forges_no_markup(hosted, start, outside):
    text = "```\n````\n@bo Closes #1, fixes #1\n### Decide\n<img src=x> [link](x)\n/close\n\u202eexe"
    model = in_order(
        say(text) + call("deploy", version=text), call("write", path="a", content="a"), say(text)
    )
    start(model, mission() | outside.tool(), agent=WITH_DEPLOY)
    hosted.api("owner", "POST", "issues", title="Unrelated")
    for _ in ("action", "result"):
        pull = next_pull(hosted)
        outside_of_code = re.sub(r"(?s)<code.*?</code>", "", MarkdownIt().render(pull.body))
        assert not re.search("@bo|#1|<img|<a |/close", outside_of_code)
        assert "\u202e" not in pull.body
        # As a squash whose message is the body.
        merging = {"Do": "squash", "MergeMessageField": pull.body}
        until(lambda pull=pull: hosted.api("ana", "GET", f"pulls/{pull.number}")["mergeable"])
        hosted.api("ana", "POST", f"pulls/{pull.number}/merge", **merging)
    hosted.machine().runner("reconcile")
    assert (outside.versions, hosted.api("owner", "GET", "issues/1")["state"]) == ([text], "open")
    assert hosted.api("owner", "GET", "issues?state=all&mentioned_by=bo") == []
