"""A state branch that went back or away is noticed, replays nothing, and can be put back."""

import pytest

from tests.support.models import writes
from tests.support.project import mission
from tests.support.state_editor import BRANCH, GUARD, Editor


@pytest.fixture
def server(project, ready):
    server = ready(writes(), mission())
    project.runner("reconcile")
    return server


def lose(project, to=None, refs=(BRANCH, GUARD)):
    """As a forge that is put back from a backup, which never had the later objects."""
    commit = to and project.on_remote("rev-parse", to)
    for ref in refs:
        project.on_remote("update-ref", *([ref, commit] if commit else ["-d", ref]))
    project.on_remote("gc", "-q", "--prune=now")


def assert_nothing_runs_again(machine, server):
    assert machine.runner("reconcile").stdout == "Nothing to do.\n"
    assert len(server.requests) == 2


@pytest.mark.parametrize("ref, to", [(BRANCH, None), (BRANCH, f"{BRANCH}~2"), (GUARD, f"{BRANCH}~2")])
def test_any_clone_mends_one_ref_from_the_other(project, server, ref, to):
    before, machine = project.refs(), project.another()
    lose(project, to, [ref])

    assert "`runner restore`" in machine.runner("reconcile", exits=3).stderr
    machine.runner("restore")

    assert project.refs() == before
    assert "in order" in machine.runner("restore").stdout
    assert_nothing_runs_again(machine, server)


def test_a_commit_made_by_hand_is_set_aside_and_kept(project, server):
    good = project.refs()[BRANCH]
    by_hand = Editor(project).push({"note": "x"}, refs=[BRANCH])
    project.git("fetch", "-q")

    assert (
        f"1 commit, kept on the remote as refs/runner/replaced/{by_hand}" in project.runner("restore").stdout
    )

    assert (project.refs()[BRANCH], project.refs()[f"refs/runner/replaced/{by_hand}"]) == (good, by_hand)
    assert_nothing_runs_again(project, server)


@pytest.mark.parametrize(
    "witness, to", [("cache", f"{BRANCH}~2"), ("checkout", f"{BRANCH}~2"), ("checkout", None)]
)
def test_a_machine_that_has_seen_more_notices_the_loss_of_both_refs(project, server, witness, to):
    good = project.refs()[BRANCH]
    if witness == "checkout":
        project.git("fetch", "-q")
        project.lose_cache()
    lose(project, to)

    for command, exits in [("init", 3), ("reconcile", 3), ("verify", 1)]:
        done = project.runner(command, exits=exits)
        assert "`runner restore`" in done.stdout + done.stderr
    project.runner("restore")

    assert project.refs()[BRANCH] == project.refs()[GUARD] == good
    assert_nothing_runs_again(project, server)


def test_work_done_after_a_rewind_is_kept_and_its_machine_follows_the_restore(project, server):
    lose(project, f"{BRANCH}~1")
    other = project.another()
    by_other = Editor(project).push({"note": "x"}, message="More\n\nState-Commit: 50")
    other.runner("status")

    assert "was rewound" in project.runner("verify", exits=1).stdout
    project.runner("restore")

    assert project.refs()[f"refs/runner/replaced/{by_other}"] == by_other
    assert_nothing_runs_again(other, server)
    other.runner("verify")


def test_accepting_takes_only_the_tip_that_was_named_and_holds_for_every_machine(project, server):
    other, good = project.another(), project.refs()[BRANCH]
    other.runner("status")
    project.git("fetch", "-q")
    lose(project, f"{BRANCH}~2")
    tip = project.refs()[BRANCH]

    assert tip[:12] in project.runner("restore", "--accept", good, exits=2).stderr
    project.runner("restore", "--accept", tip[:12])

    assert project.refs()[f"refs/runner/replaced/{good}"] == good
    assert other.status("job")[0] == project.status("job")[0] == "Pending"
    other.runner("verify")


def test_a_new_state_can_be_started_on_purpose(project, server):
    project.git("fetch", "-q")
    lose(project)
    assert "runner init" in project.another().runner("restore", exits=3).stderr

    project.runner("restore", "--accept", "nothing")

    assert project.status("job")[0] == "Pending"


def test_a_machine_with_only_a_part_of_what_was_lost_says_so(project, server):
    reader = project.another()
    reader.runner("status")
    lose(project, f"{BRANCH}~2")
    refs = project.refs()

    assert "full clone" in reader.runner("restore", exits=3).stderr
    assert project.refs() == refs
    assert "Not kept" in reader.runner("restore", "--accept", refs[BRANCH]).stdout
