"""A pass that dies or is stopped loses nothing, and racing passes do nothing twice."""

import os
import random
import shutil
import signal
import time
from collections import Counter

import pytest

from tests.support.model_server import WIRES, call, say
from tests.support.models import Gate, in_order, plan_of, team, writes
from tests.support.project import mission, spec, until

QUICK = {"specs/settings.yaml": spec("Settings", "default", lease="2s")}
FILES = [f"f{step}.txt" for step in range(4)]


def steps(server):
    return [request.step for request in server.requests]


def kill(process):
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


def has_pushed(project, text):
    journals = [path for path in project.state_files() if path.endswith(".jsonl")]
    return journals and text in project.on_remote("show", f"runner/state:{journals[0]}")


def lease_has_ended(machine):
    return machine.json("plan")[0]["action"] == "resume"


@pytest.mark.parametrize("wire", WIRES)
def test_on_the_same_machine_no_finished_step_is_lost(project, ready, wire):
    gate = Gate(writes(4), step=2)
    server = ready(gate, mission(), wire)
    process = project.start("reconcile", start_new_session=True, cold=wire == "chat")
    gate.reached()
    kill(process)
    gate.open()
    assert not has_pushed(project, "f0.txt")

    project.runner("reconcile")

    assert steps(server) == [0, 1, 2, 2, 3, 4]
    assert project.changed("job-1") == FILES
    sources = project.sql("select cost_source, count(*) as calls from model_calls group by 1 order by 1")
    assert sources == [{"cost_source": "estimated", "calls": 1}, {"cost_source": "spec", "calls": 5}]
    project.runner("reconcile")
    assert not list(project.cache.glob("*/live/*"))


def test_another_machine_goes_on_from_the_last_push_and_books_what_may_have_been_spent(project, ready):
    gate = Gate(writes(4), step=2)
    server = ready(gate, mission(budget={"usd": 10}) | QUICK)
    process = project.start("reconcile", start_new_session=True)
    gate.reached()
    until(lambda: has_pushed(project, '"f1.txt":"100644'))
    kill(process)
    gate.open()
    other = project.another()
    until(lambda: lease_has_ended(other))

    other.runner("reconcile")

    assert steps(server) == [0, 1, 2, 2, 3, 4]
    assert [project.result("job-1", path) for path in FILES] == ["0", "1", "2", "3"]
    # A fifth of the budget, and the three calls made afterwards.
    assert other.json("show", "job-1")["cost_usd"] == pytest.approx(2 + 3 * 0.0004)
    assert not [ref for ref in project.refs() if "checkpoints" in ref]


def test_a_live_lease_is_left_alone(project, ready):
    gate = Gate(writes(2), step=1)
    server = ready(gate, mission())
    with project.start("reconcile") as process:
        gate.reached()
        for machine in (project, project.another()):
            assert "Another runner holds it" in machine.runner("reconcile").stdout
        gate.open()
        process.communicate()
    assert steps(server) == [0, 1, 2]


def test_a_holder_that_lost_its_lease_does_nothing_more(project, ready):
    gate = Gate(writes(4), step=1)
    server = ready(gate, mission() | QUICK)
    with project.start("reconcile") as process:
        gate.reached()
        process.send_signal(signal.SIGSTOP)
        other = project.another()
        until(lambda: lease_has_ended(other))
        other.runner("reconcile")
        refs, calls = project.refs(), len(server.requests)
        gate.open()
        process.send_signal(signal.SIGCONT)
        _, stderr = process.communicate()

    assert "job-1 was taken over" in stderr
    assert (project.refs(), len(server.requests), process.returncode) == (refs, calls, 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_checkpoints_pushes_and_releases(project, ready, number):
    gate = Gate(writes(4), step=2)
    server = ready(gate, mission())
    with project.start("reconcile", start_new_session=True, cold=number == signal.SIGINT) as process:
        gate.reached()
        os.killpg(process.pid, number)
        assert any("Stopping" in line for line in process.stderr)
        gate.open()
        stdout, _ = process.communicate()
    assert ("job-1: Pending (Interrupted)" in stdout, process.returncode) == (True, 0)
    assert "lease" not in project.state_file("run.yaml")

    project.another().runner("reconcile")

    assert steps(server) == [0, 1, 2, 3, 4]
    assert project.changed("job-1") == FILES


def test_max_time_cuts_a_command_off_and_the_files_agree_with_the_journal(project, ready):
    commands = ["echo 1 > kept", "echo 1 > half && sleep 600", "ls"]
    server = ready(in_order(*(call("run", command=command) for command in commands)), mission())
    while len(project.events("job", "tool_started") if server.requests else []) < 2:
        project.runner("reconcile", "--max-time", "5s")
    assert project.status("job") == ("Pending", "Interrupted", "job-1")

    project.another().runner("reconcile")

    _, cut_off, listing = server.requests[-1].results
    assert "stopped during this command" in cut_off
    assert listing.split()[-2:] == ["kept", "specs"]
    assert project.changed("job-1") == ["kept"]


def test_racing_runners_do_each_mission_once(project, ready):
    names = [f"m{number}" for number in range(12)]
    files = {"specs/settings.yaml": spec("Settings", "default", maxRuns=2)}
    server = ready(writes(2), files | {path: each for name in names for path, each in mission(name).items()})

    processes = [project.another().start("reconcile") for _ in range(2)] + [
        project.start("reconcile") for _ in range(2)
    ]

    outputs = [process.communicate() for process in processes]
    assert [process.returncode for process in processes] == [0] * 4, outputs
    asked = Counter((request.prompts[0], request.step) for request in server.requests)
    assert (len(asked), set(asked.values())) == (36, {1})
    assert project.sql("select count(*) as n from runs where phase = 'Succeeded'") == [{"n": 12}]


def test_a_team_killed_again_and_again_delivers_the_same_result(project, ready):
    def again_if_cut_off(name):
        def respond(request):
            done = sum("Exit code 0" in result for result in request.results)
            return call("run", command=f"echo {done} >> {name}") if done < 4 else in_order()(request)

        return respond

    workers = {name: again_if_cut_off(name) for name in "abc"}
    ready(team(plan_of("a", "b", "c", c=["a"]), **workers), mission(team="dev", checks=["cat a b c"]))
    chance = random.Random(7)
    for _ in range(8):
        process = project.start("reconcile", start_new_session=True)
        for _ in range(chance.randint(1, 6)):
            process.stderr.readline()
        time.sleep(chance.uniform(0, 0.05))
        kill(process)

    project.runner("reconcile")

    assert project.status("job") == ("Succeeded", "ChecksPassed", "job-1")
    assert [project.result("job-1", name) for name in "abc"] == ["0\n1\n2\n3"] * 3


def hook(project, name, script):
    path = project.remote / "hooks" / name
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def test_work_that_the_remote_refused_is_pushed_by_the_next_pass(project, ready):
    gate = Gate(writes(2), step=1)
    server = ready(gate, mission())
    with project.start("reconcile") as process:
        gate.reached()
        refusing = hook(project, "pre-receive", "grep -q runner/state && echo Not today. && exit 1; exit 0")
        gate.open()
        _, stderr = process.communicate()
    assert (process.returncode, "Not today." in stderr) == (3, True)
    refusing.unlink()

    project.runner("reconcile")

    assert project.status("job")[0] == "Succeeded"
    assert steps(server) == [0, 1, 2]


def test_a_push_that_lands_but_reports_failure_counts(project, ready):
    server = ready(writes(2), mission())
    hook(project, "reference-transaction", '[ "$1" = committed ] && kill -9 $PPID; exit 0')

    project.runner("reconcile")

    assert project.status("job")[0] == "Succeeded"
    assert steps(server) == [0, 1, 2]
    assert len(project.events("job-1", "run_claimed")) == 1


@pytest.mark.parametrize("person_added", [False, True])
def test_a_result_that_a_lost_machine_delivered_is_replaced_unless_a_person_added_to_it(
    project, ready, person_added
):
    versions = iter(["first", "second"])
    ready(
        lambda r: in_order()(r) if r.step else call("write", path="a", content=next(versions)),
        mission() | QUICK,
    )
    refusing = hook(
        project,
        "pre-receive",
        """while read old new ref; do
        [ $ref = refs/heads/runner/state ] && git grep -q model_replied $new && exit 1; done; exit 0""",
    )
    project.runner("reconcile", exits=3)
    refusing.unlink()
    assert project.result("job-1", "a") == "first"
    if person_added:
        project.git("pull", "-q", "origin", "runner/result/job-1")
        project.git("commit", "-q", "--allow-empty", "-m", "Mine")
        project.git("push", "-q", "origin", "HEAD:runner/result/job-1")
    other = project.another()
    until(lambda: lease_has_ended(other))

    other.runner("reconcile", exits=1 if person_added else 0)

    assert project.result("job-1", "a") == ("first" if person_added else "second")


def test_a_push_that_lands_just_before_an_outage_is_not_taken_for_a_lost_lease(project, ready):
    gate = Gate(writes(3), step=1)
    server = ready(gate, mission() | {"specs/settings.yaml": spec("Settings", "default", lease="9s")})
    away = project.remote.with_name("away.git")
    with project.start("reconcile") as process:
        gate.reached()
        script = f'[ "$1" = committed ] || exit 0; rm "$0"; mv {project.remote} {away}; kill -9 $PPID'
        hook(project, "reference-transaction", script)
        assert any("The work goes on" in line for line in process.stderr)
        away.rename(project.remote)
        gate.open()
        stdout, _ = process.communicate()

    assert ("job-1: Succeeded" in stdout, steps(server)) == (True, [0, 1, 2, 3])


def test_content_that_the_remote_refuses_holds_up_no_other_run_and_can_be_cancelled(project, ready):
    ready(lambda r: say("FORBIDDEN" if "Do bad." in r.prompts[0] else "Fine."), mission("bad"))
    hook(
        project,
        "pre-receive",
        "while read old new ref; do git grep -q FORBIDDEN $new && exit 1; done; exit 0",
    )
    project.runner("reconcile", exits=3)
    project.commit(mission("good"))

    assert "(bad-1" in project.runner("reconcile", exits=3).stderr
    assert project.status("good")[0] == "Succeeded"

    project.commit(mission("bad", goal="Do well."))
    project.runner("reconcile")
    assert project.status("bad") == ("Succeeded", "Unchecked", "bad-2")


def test_a_refused_approval_branch_holds_up_no_run(project, ready):
    def respond(request):
        return (in_order(call("ask_user", question="?")) if "Do job." in request.prompts[0] else writes())(
            request
        )

    ready(respond, mission())
    hook(project, "pre-receive", "! grep -q runner/approve")
    project.runner("reconcile", exits=3)
    project.commit(mission("other"))

    assert "runner/approve/job-1" in project.runner("reconcile", exits=3).stderr
    assert project.status("other")[0] == "Succeeded"


def test_a_copied_cache_does_not_make_a_living_holder_look_dead(project, ready):
    gate = Gate(writes(2), step=1)
    server = ready(gate, mission())
    other = project.another(url=str(project.remote))
    with project.start("reconcile") as process:
        gate.reached()
        shutil.copytree(project.cache, other.cache)
        assert "Another runner holds it" in other.runner("reconcile").stdout
        gate.open()
        process.communicate()
    assert steps(server) == [0, 1, 2]


def test_a_stop_does_not_wait_for_the_source(project, ready):
    ready(writes(), mission())
    fetching, slow = project.home / "fetching", project.home / "bin/git"
    slow.parent.mkdir()
    slow.write_text(
        f'#!/bin/sh\ncase "$PWD $1" in *"source.git fetch") touch {fetching}; sleep 600;; esac\n'
        f'exec {shutil.which("git")} "$@"\n'
    )
    slow.chmod(0o755)
    path = {"PATH": f"{slow.parent}:{project.env['PATH']}"}
    with project.start("reconcile", env=path, start_new_session=True) as process:
        until(fetching.exists)
        process.terminate()
        assert "Pending (Interrupted)" in process.communicate(timeout=60)[0]


def test_ended_runs_share_one_ref_for_their_files(project, ready):
    ready(writes(), mission(checks=["false"], maxRounds=1))
    kept = []
    for files, exits in (
        ({}, 1),
        (mission(checks=["false"], maxRounds=1, rerun=2), 1),
        ({"specs/job.yaml": None}, 0),
    ):
        project.commit(files)
        project.runner("reconcile", exits=exits)
        kept.append([ref.split("/")[2] for ref in project.refs() if ref.startswith("refs/runner/")])
    assert kept == [["guard", "kept"]] * 3
