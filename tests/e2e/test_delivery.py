"""Where a result goes, and what becomes of what others pushed."""

import pytest

from tests.support.errands import Errands, hosted, killed_at, launch  # noqa: F401
from tests.support.forges import STORY_FORGES
from tests.support.project import mission

# ruff: noqa: F811

LINES = "one\n\n\n\ntwo\n\n\n\nthree\n"
FIXED = {"start": "onDemand", "deliver": {"branch": "deps"}}
WORKFLOW = ".github/workflows/ci.yml"


def push(person, branch, files, *options, to=None):
    person.git("fetch", "-q", "origin", f"+refs/heads/{branch}")
    person.git("checkout", "-q", "--detach", "FETCH_HEAD")
    person.write(files)
    person.git("add", "-A")
    person.git("commit", "-q", *(options or ("-m", "By a person")))
    person.git("push", "-q", "origin", f"+HEAD:refs/heads/{to or branch}")
    return person.git("rev-parse", "HEAD")


def run(machine, key, exits=0):
    return machine.runner("submit", "job", "--key", key, "--wait", exits=exits)


def files_on(git, branch):
    paths = git("ls-tree", "-r", "--name-only", branch).split()
    return {path: git("show", f"{branch}:{path}") for path in paths if path.endswith(".txt")}


@pytest.fixture
def person(project):
    project.commit()
    person = project.another()
    person.git("fetch", "-q", "--unshallow")
    return person


def test_a_moved_base_is_merged_and_checked_again(project, ready, person):
    work, mine = Errands(), LINES.replace("one", "mine")

    def moves(files):
        return lambda: push(person, "main", files)

    work.add({"a.txt": mine}, meanwhile=moves({"a.txt": LINES.replace("three", "3"), "bad.txt": "x"}))
    work.add({"bad.txt": None, "b.txt": "new"}, meanwhile=moves({"a.txt": "theirs\n", "b.txt": None}))
    work.add(report="It is resolved.")
    work.add({"a.txt": "both\n"}, meanwhile=moves({"c.txt": "c"}))
    ready(work, {"a.txt": LINES, "b.txt": "old"} | mission(checks=["test ! -e bad.txt"]))
    project.runner("reconcile")

    _, broken, conflict, unresolved = work.told
    assert "was merged in first" in broken and "`test ! -e bad.txt` failed" in broken
    assert "a.txt has conflict markers" in conflict and "b.txt was deleted by someone else" in conflict
    assert "a.txt still has conflict markers" in unresolved
    assert files_on(project.on_remote, "runner/result/job-1") == {"a.txt": "both", "c.txt": "c"}
    assert project.on_remote("rev-parse", "runner/result/job-1^") == project.on_remote("rev-parse", "main")
    last = [event["type"] for event in project.events("job-1")][::-1]
    assert last.index("delivered") < last.index("checked") < last.index("caught_up")


def test_what_a_person_pushed_to_a_fixed_branch_survives(project, ready, person):
    work, git = Errands(), project.on_remote
    ready(work, {"a.txt": LINES} | mission(**FIXED, artifacts=["*.log"]))

    def deliver(key, files, **options):
        work.add(files | {"run.log": key}, **options)
        run(project, key)
        return git("rev-parse", "deps")

    first = deliver("first", {"v.txt": "1"})
    assert deliver("same", {"v.txt": "1"}) == first
    deliver("other", {"a.txt": "mine"})
    assert (git("rev-list", "--count", "main..deps"), list(files_on(git, "deps"))) == ("1", ["a.txt"])

    kept = [push(person, "deps", {"amended.txt": "x", "own.log": "x"}, "--amend", "--no-edit")]

    def arm():
        """The next push of the state comes between the runner's look at the branch and its push."""
        kept.append(push(person, "deps", {"late.txt": "x"}, to="aside"))
        hook = project.remote / "hooks/post-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f'#!/bin/sh\nrm "$0"\ngit update-ref refs/heads/deps {kept[-1]}\n')
        hook.chmod(0o755)

    deliver("during", {"v.txt": "2"}, meanwhile=lambda: kept.append(push(person, "deps", {"p.txt": "x"})))
    deliver("raced", {"v.txt": "3"}, meanwhile=arm)
    assert set(kept) <= set(git("rev-list", "deps").split())
    assert files_on(git, "deps") == {
        "a.txt": "mine",
        "amended.txt": "x",
        "p.txt": "x",
        "late.txt": "x",
        "v.txt": "3",
    }
    assert git("ls-tree", "--name-only", "deps", "own.log", "run.log") == "own.log"


def test_a_conflict_that_a_person_resolved_in_updating_the_branch_stays_resolved(project, ready, person):
    def resolve():
        main = push(person, "main", {"a.txt": "theirs\n"})
        push(person, "runner/result/job-1", {"p.txt": "p"})
        person.git("merge", "-q", "--no-commit", "-s", "ours", main)
        person.write({"a.txt": "both\n"})
        person.git("commit", "-qam", "Merge main")
        person.git("push", "-q", "origin", "HEAD:runner/result/job-1")
        push(person, "main", {"later.txt": "l"})

    ready(
        Errands().add({"a.txt": "mine\n"}).add({"b.txt": "b"}).add({"c.txt": "c"}),
        {"a.txt": "old\n"} | mission(),
    )
    project.runner("reconcile")
    resolve()
    project.runner("message", "job-1", "Add b.")
    project.another().runner("reconcile")
    files = {"a.txt": "both", "b.txt": "b", "later.txt": "l", "p.txt": "p"}
    assert files_on(project.on_remote, "runner/result/job-1") == files
    assert project.on_remote("rev-list", "runner/result/job-1..main") == ""

    # The commit that the run last pushed is then nowhere.
    amended = push(person, "runner/result/job-1", {"q.txt": "q"}, "--amend", "-m", "Reworded")
    project.on_remote("gc", "-q", "--prune=now")
    project.runner("message", "job-1", "Add c.")
    project.another().runner("reconcile")
    assert project.on_remote("rev-parse", "runner/result/job-1^") == amended
    assert files_on(project.on_remote, "runner/result/job-1") == files | {"q.txt": "q", "c.txt": "c"}


def test_no_branch_a_strangers_branch_and_two_runs_for_one(project, ready, person):
    work = Errands().add({"a.txt": "a"})
    ready(work, mission(**FIXED) | mission("quiet", deliver="none"))
    theirs = push(person, "main", {"own.txt": "x"}, to="deps")
    project.runner("submit", "job")
    refused = project.runner("reconcile", exits=3)
    assert "deps holds someone else's work" in refused.stdout + refused.stderr
    assert "runner workspace diff quiet-1" in project.runner("show", "quiet-1").stdout
    assert (project.refs()["refs/heads/deps"], "runner/result" in project.on_remote("branch")) == (
        theirs,
        False,
    )

    person.git("push", "-q", "origin", ":deps")
    work.add({"v.txt": "1"}).add({"v.txt": "2"})
    project.runner("submit", "job")
    project.runner("reconcile")
    assert [row["phase"] for row in project.sql("select phase from runs")] == ["Succeeded"] * 3
    assert files_on(project.on_remote, "deps") in ({"v.txt": "1"}, {"v.txt": "2"})
    assert project.on_remote("rev-list", "--count", "main..deps") == "1"


def test_the_approval_of_ci_files_covers_what_is_pushed(project, ready, person):
    work = Errands().add({WORKFLOW: LINES.replace("one", "mine")})
    ready(work, {WORKFLOW: LINES} | mission(**FIXED))

    def approve():
        [request] = project.json("approvals")
        project.runner("approve", request["id"])
        return request["subject"]["arguments"]["diff"]

    run(project, "first")
    assert "+mine" in approve()
    push(person, "main", {WORKFLOW: LINES.replace("three", "3")})
    project.runner("reconcile")
    assert "refs/heads/deps" not in project.refs()
    approve()
    project.runner("reconcile")
    pushed = project.on_remote("show", f"deps:{WORKFLOW}") + "\n"
    assert pushed == LINES.replace("one", "mine").replace("three", "3")

    # That the old branch still has a workflow does not allow bringing it back.
    push(person, "deps", {}, "--allow-empty", "-m", "Merge", to="main")
    push(person, "main", {WORKFLOW: None})
    work.add({WORKFLOW: pushed})
    run(project, "again")
    assert len(project.json("approvals")) == 1


@pytest.mark.parametrize("hosted", STORY_FORGES, indirect=True)
def test_one_pull_request_is_opened_and_updated_and_after_closing_another_change_gets_another(hosted, launch):
    hosted.create_labels("deps")
    work, issue = Errands(), hosted.open_issue("ana")
    deliver = {
        "branch": "deps",
        "draft": True,
        "labels": "deps",
        "reviewers": ["ana", "nobody"],
        "closes": True,
    }
    fields = {"deliver": deliver, "forge": {"subject": issue}, "checks": ["test -e v.txt"]}
    bot = launch(work, mission(**FIXED | fields))

    def pulls_after(key, version):
        work.add({"v.txt": version}, report=f"Now {version}; fixes #9.")
        run(bot, key)
        return hosted.pulls()

    [pull] = pulls_after("a", "1")
    for fact in (f"Closes #{issue}.", "Do job.", "`test -e v.txt` passed", "Now 1", "$0.00"):
        assert fact in pull.body
    assert "fixes #9" not in pull.body
    assert (hosted.labels(pull.number), hosted.reviewers(pull.number)) == (["deps"], ["ana"])
    assert pull.title == {"gitea": "WIP: ", "gitlab": "Draft: ", "github": ""}[hosted.site.type] + "Do job."
    [updated] = pulls_after("b", "2")
    assert (updated.number, updated.title, "Now 2" in updated.body) == (pull.number, pull.title, True)

    hosted.close("ana", pull.number)
    assert [each.number > pull.number for each in pulls_after("c", "3")] == [True]


@pytest.mark.parametrize("hosted", ["github"], indirect=True)
def test_a_closed_change_is_not_proposed_again_and_a_squashed_one_is_done_with(hosted, launch):
    work = Errands()
    bot = launch(work, mission(**FIXED))

    def pulls_after(key, version):
        work.add({"v.txt": version})
        run(bot, key)
        return hosted.pulls()

    [first] = pulls_after("a", "1")
    hosted.close("ana", first.number)
    hosted.edit("ana", "main", {"other.txt": "x"})
    assert pulls_after("b", "1") == []
    [second] = pulls_after("c", "3")

    hosted.edit("ana", "deps", {"own.txt": "x"})
    hosted.close("ana", second.number)
    hosted.edit("ana", "main", {"other.txt": "y"})
    assert pulls_after("e", "3") == []
    [third] = pulls_after("f", "4")

    hosted.merge("ana", third.number, "squash")
    hosted.edit("ana", "main", {"own.txt": None})
    assert len(pulls_after("g", "5")) == 1
    assert files_on(hosted.git, "deps") == {"other.txt": "y", "v.txt": "5"}
    assert hosted.git("rev-list", "--count", "main..deps") == "1"


@pytest.mark.parametrize("hosted", ["github"], indirect=True)
def test_kills_between_push_pull_request_and_receipt_change_nothing(hosted, launch):
    hosted.create_labels("deps")
    bot = launch(Errands().add({"v.txt": "1"}), mission(deliver={"labels": "deps"}))
    killed_at(bot, "POST", "/pulls", after_doing=False)
    pushed = hosted.git("rev-parse", "runner/result/job-1")
    killed_at(bot, "POST", "/pulls", after_doing=True)
    bot.runner("reconcile")
    [pull] = hosted.pulls(None)
    assert (pull.head, hosted.labels(pull.number)) == (pushed, ["deps"])
    bot.runner("verify")
