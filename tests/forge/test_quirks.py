"""What only some forges do."""

import pytest

from runner.forge.base import Closing, ForgeError, Review
from tests.forge.reaching import forge_of, only, proposed

BRANCH = "runner/approve/a"


def causes(repository, user="owner"):
    return [cause for cause, _ in forge_of(repository, user).obstacles("main")]


@only("github", "gitlab")
def test_a_bots_approval_does_not_count(repository):
    forge, pull = proposed(repository, user="ana")
    for user in ("bot", "ana", "bo"):
        repository.review(user, pull.number)
    assert forge.reviews(pull) == [Review("bo", pull.head)]


@only("github", "gitlab")
def test_an_old_comment_is_not_the_reason_for_closing(repository):
    forge, pull = proposed(repository)
    repository.comment("ana", pull.number, "Looks fine so far.")
    repository.site.tick(3600)
    repository.close("ana", pull.number)
    assert forge.closing(pull) == Closing("ana", None)


@only("github")
def test_a_review_that_github_moved_is_put_back_or_left_out(repository):
    forge, pull = proposed(repository)
    repository.edit("ana", "main", {"moved": "on"})
    repository.review("ana", pull.number)
    desk = repository.machine()
    desk.git("fetch", "-q", "--unshallow", "origin", BRANCH)
    desk.git("merge", "-q", "--no-edit", "FETCH_HEAD")
    desk.git("push", "-q", "origin", f"HEAD:{BRANCH}")
    repository.review("bo", pull.number)
    assert forge.reviews(pull) == [Review("ana", pull.head), Review("bo", desk.git("rev-parse", "HEAD"))]

    # bo may have had either head open.
    repository.edit("bot", BRANCH, {"a": "changed"}, amend=True)
    assert forge.reviews(pull) == [Review("ana", pull.head)]


@only("github")
def test_actions_that_may_not_open_pull_requests(repository):
    repository.extras["actions_may_open"] = False
    with pytest.raises(ForgeError) as caught:
        proposed(repository)
    assert "Allow GitHub Actions to create and approve pull requests" in caught.value.suggestion
    assert causes(repository) == ["GitHub Actions may not create pull requests."]
    assert causes(repository, "bot") == [
        "This token cannot see whether GitHub Actions may create pull requests."
    ]


@only("github")
def test_rulesets_and_required_checks(repository):
    repository.extras = {"rules": {"runner/state": ["deletion", "non_fast_forward"]}}
    assert causes(repository) == []
    repository.extras = {"rules": {"runner/approve/*": ["required_signatures"]}, "checks": ["test"]}
    ruleset, checks = causes(repository)
    assert ruleset == "A ruleset covers runner/approve/*: required_signatures."
    assert checks.startswith("main requires status checks")


@only("gitlab")
def test_push_rules_and_required_pipelines(repository):
    repository.extras = {"push_rule": {"reject_unsigned_commits": True}, "needs_pipeline": True}
    unsigned, pipeline = causes(repository)
    assert "reject_unsigned_commits" in unsigned and "needs a pipeline" in pipeline


@only("gitlab")
def test_no_text_runs_a_quick_action(repository):
    repository.edit("bot", BRANCH, {"a": "1"})
    forge, text = forge_of(repository), "````\n```\n/close\n\r/close\n/\rclose\n````"
    forge.comment(forge.open(BRANCH, "main", "A request", text).number, "plan", text)
    assert repository.pull(BRANCH).state == "open"


@only("gitlab")
def test_an_approval_with_no_time_is_left_out_soon_after_a_push(repository):
    repository.extras["is_old"] = True
    forge, pull = proposed(repository)
    repository.review("ana", pull.number)
    head = repository.edit("bot", BRANCH, {"a": "changed"})
    repository.review("bo", pull.number)
    repository.site.tick(120)
    repository.review("owner", pull.number)
    assert forge.reviews(pull) == [Review("ana", pull.head), Review("owner", head)]


@only("gitea")
def test_a_reader_on_the_list_of_approvers_does_not_count(repository):
    listed = {"enable_approvals_whitelist": True, "approvals_whitelist_username": ["reader", "ana"]}
    repository.api("owner", "POST", "branch_protections", rule_name="main", **listed)
    forge, pull = proposed(repository)
    for user in ("reader", "ana"):
        repository.review(user, pull.number)
    assert forge.reviews(pull) == [Review("ana", pull.head)]
