"""When a mission runs, and when it does not."""

from tests.support.model_server import call
from tests.support.models import Gate, in_order, writes
from tests.support.project import crew, mission, spec

ASKS = in_order(call("ask_user", question="Which?"))
QUICK = {"specs/settings.yaml": spec("Settings", "default", lease="3s")}


def planned(project, *options, **more):
    return [(each["action"], each["run"], each["why"]) for each in project.json("plan", *options, **more)]


def test_an_idle_pass_makes_no_model_call_commit_or_push(project, ready):
    server = ready(writes(), mission())
    project.runner("reconcile")
    refs, calls = project.refs(), len(server.requests)
    trace = project.home / "trace"

    for machine in (project, project.another()):
        assert machine.runner("reconcile", env={"GIT_TRACE": str(trace)}).stdout == "Nothing to do.\n"

    assert (project.refs(), len(server.requests)) == (refs, calls)
    assert "ls-remote" in trace.read_text()
    assert "git push" not in trace.read_text()
    assert "fast-import" not in trace.read_text()


def test_only_a_change_of_intent_starts_a_run(project, ready):
    server = ready(writes(), mission(checks=["true"]))
    project.runner("reconcile")
    moved = """\
# A comment, another layout, a budget and a label.
apiVersion: runner/v1
kind: Mission
metadata: {name: job, labels: {a: b}}
spec:
  checks: [true]
  budget: {usd: 3}
  goal: |
    Do job.
  agent: coder
"""
    other_prompt = crew(server, agent={"instructions": "Be brief."})
    project.commit({"specs/job.yaml": None, "teams/moved.yml": moved, "specs/crew.yaml": other_prompt})
    assert project.runner("reconcile").stdout == "Nothing to do.\n"

    project.commit({"teams/moved.yml": moved + "  rerun: 1\n"})
    assert planned(project, "--detailed-exitcode", exits=2) == [("start", "job-2", "rerun changed")]
    project.runner("reconcile")
    assert project.status("job") == ("Succeeded", "ChecksPassed", "job-2")
    assert planned(project, "--detailed-exitcode") == []


def test_specs_that_are_not_merged_authorise_nothing(project, ready):
    server = ready(writes(), {})
    project.git("checkout", "-q", "-b", "proposal")
    project.write(mission("pushed"))
    project.git("add", "-A")
    project.git("commit", "-qm", "Propose")
    project.git("push", "-q", "origin", "proposal")
    project.write(mission("unsaved"))

    done = project.runner("reconcile")

    assert server.requests == []
    assert "specs/pushed.yaml and 1 more are not on origin/main" in done.stderr
    assert [run for _, run, _ in planned(project)] == ["pushed-1", "unsaved-1"]
    assert planned(project, "--merged") == []


def test_a_new_intent_supersedes_and_a_deletion_cancels(project, ready):
    ready(ASKS, mission("changed") | mission("deleted") | mission("cancelled"))
    project.runner("reconcile")
    project.commit(
        mission("changed", goal="Else.") | {"specs/deleted.yaml": None} | mission("cancelled", cancel=True)
    )

    assert sorted(planned(project)) == [
        ("cancel", "cancelled-1", "the mission has `cancel: true`"),
        ("cancel", "deleted-1", "the mission was deleted"),
        ("start", "changed-2", "goal changed"),
        ("supersede", "changed-1", "goal changed"),
    ]
    project.runner("reconcile")

    assert project.sql("select run, phase, reason from runs order by run") == [
        {"run": "cancelled-1", "phase": "Cancelled", "reason": "Withdrawn"},
        {"run": "changed-1", "phase": "Cancelled", "reason": "Superseded"},
        {"run": "changed-2", "phase": "Waiting", "reason": "NeedsAnswer"},
        {"run": "deleted-1", "phase": "Cancelled", "reason": "Withdrawn"},
    ]
    [request] = project.json("approvals")
    assert [ref for ref in project.refs() if "/approve/" in ref] == [f"refs/heads/{request['branch']}"]


def test_a_run_in_progress_is_superseded_by_its_own_holder(project, ready):
    gate = Gate(writes(3), step=1)
    ready(gate, mission() | QUICK)
    with project.start("reconcile") as process:
        gate.reached()
        project.commit(mission(goal="Else."))
        stdout, _ = process.communicate(timeout=60)
    gate.open()

    assert "job-1: Cancelled (Superseded)" in stdout
    assert "job-2: Succeeded" in stdout
    assert "refs/heads/runner/result/job-1" not in project.refs()


def test_a_suspended_mission_rests_and_then_goes_on(project, ready):
    server = ready(ASKS, mission() | mission("unborn", suspend=True))
    project.runner("reconcile")
    project.runner("answer", project.json("approvals")[0]["id"], "That.")
    project.commit(mission(suspend=True))
    project.runner("reconcile")
    assert (project.status("job")[0], project.status("unborn")[0], len(server.requests)) == (
        "Suspended",
        "Suspended",
        1,
    )

    project.commit(mission())
    project.runner("reconcile")
    assert project.status("job") == ("Succeeded", "Unchecked", "job-1")


def test_a_failed_run_stays_failed(project, ready):
    server = ready(writes(), mission(checks=["false"], maxRounds=1))
    assert "job-1: Failed (ChecksFailed)" in project.runner("reconcile", exits=1).stdout
    assert project.runner("reconcile").stdout == "Nothing to do.\n"
    assert len(server.requests) == 2
    assert "refs/heads/runner/result/job-1" not in project.refs()


def test_a_broken_file_stalls_what_it_defined_and_is_no_deletion(project, ready):
    ready(lambda request: (ASKS if "Do job." in request.prompts[0] else writes())(request), mission())
    project.runner("reconcile")
    project.commit({"specs/job.yaml": "{{{ broken", **mission("other")})

    done = project.runner("reconcile", exits=1)

    assert "specs/job.yaml:" in done.stderr
    assert project.status("job") == ("Stalled", "InvalidSpec", "job-1")
    assert project.status("other")[0] == "Succeeded"
    refs = project.refs()
    project.runner("reconcile", exits=1)
    assert project.refs() == refs
    project.commit(mission())
    project.runner("reconcile")
    assert project.status("job") == ("Waiting", "NeedsAnswer", "job-1")


def test_a_deleted_mission_that_comes_back_does_not_run_again(project, ready):
    server = ready(writes(), mission())
    for files in ({}, {"specs/job.yaml": None}, {"specs/job.yaml": "# Not a spec any more.\n"}, mission()):
        project.commit(files)
        project.runner("reconcile")
    assert (project.status("job"), len(server.requests)) == (("Succeeded", "Unchecked", "job-1"), 2)


def test_broken_settings_stop_all_work(project, ready):
    server = ready(writes(), QUICK)
    project.runner("reconcile")
    project.commit({"specs/settings.yaml": "{{{ broken", **mission()})
    project.runner("reconcile", exits=1)
    assert server.requests == []


def test_a_run_keeps_the_revision_that_it_started_from(project, ready):
    server = ready(
        in_order(call("ask_user", question="Which?"), call("read", path="a.txt")),
        mission() | {"a.txt": "old"},
    )
    project.runner("reconcile")
    project.commit({"a.txt": "new", "specs/crew.yaml": crew(server, agent={"instructions": "Be brief."})})
    project.runner("answer", project.json("approvals")[0]["id"], "That.")

    project.another().runner("reconcile")

    assert "old" in server.requests[-1].results[1]
    assert "Be brief." not in server.requests[-1].system


def test_no_more_than_max_runs_are_advanced_at_once(project, ready):
    files = {"specs/settings.yaml": spec("Settings", "default", maxRuns=2)}
    ready(writes(), files | mission("a") | mission("b") | mission("c") | mission("d") | mission("e"))
    project.runner("reconcile")
    overlaps = """select max((select count(*) from runs b where b.started_at <= a.started_at
        and a.started_at < b.finished_at)) as most, count(*) as runs from runs a where phase = 'Succeeded'"""
    assert project.sql(overlaps) == [{"most": 2, "runs": 5}]


def test_a_superseding_change_that_is_taken_back_runs_again(project, ready):
    ready(ASKS, mission())
    for files in ({}, mission(goal="Else.", suspend=True), mission()):
        project.commit(files)
        project.runner("reconcile")
    assert project.status("job") == ("Waiting", "NeedsAnswer", "job-2")
