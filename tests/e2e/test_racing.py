"""Real runners, each with a clone and a cache of its own, race on one remote."""

import os
import signal
from collections import Counter
from contextlib import ExitStack

import pytest

from tests.crashes.outside import OUTPUT_TOKENS, PRICES, Ledger, Till, mission_of
from tests.support.model_server import call
from tests.support.models import Gate, in_order, plan_of, subtask_of, team, writes
from tests.support.project import mission, spec, until
from tests.support.warm import CLOCK

DEPLOYS = in_order(call("deploy", ticket="one"))
# The launcher starts without site packages, and reads the clock to enforce a tool's deadline.
WRONG_CLOCK = """\
from datetime import timedelta
from runner.core import clock
from runner.sandbox import launching

true_now, ahead = clock.now, 60 * MINUTES
clock.now = lambda: true_now() + timedelta(seconds=ahead)
launching._SERVE = f"import time; t = time.time; time.time = lambda: t() + {ahead}; {launching._SERVE}"
"""


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger")


@pytest.fixture
def deploying(ready, ledger):
    def set_up(respond, files=None, settings=None, **tool):
        files = (files or mission()) | {
            "specs/deploy.yaml": ledger.tool("deploy", approval="never", **tool),
            "specs/settings.yaml": spec("Settings", "default", **settings or {"lease": "3s"}),
        }
        return ready(respond, files, agent={"tools": ["deploy"]})

    return set_up


@pytest.fixture
def start():
    """Starts a pass that does not outlive the test, even if it is stopped."""
    with ExitStack() as stack:

        def start(machine):
            process = stack.enter_context(machine.start("reconcile"))
            stack.callback(process.kill)
            return process

        yield start


def finish(process):
    process.send_signal(signal.SIGCONT)
    stdout, stderr = process.communicate(timeout=120)
    assert process.returncode == 0, stdout + stderr
    return stderr


def missions(count, **fields):
    return {path: each for n in range(count) for path, each in mission(f"m{n}", **fields).items()}


def calls(server):
    return Counter((mission_of(each), subtask_of(each), each.step) for each in server.requests)


def wait_for(file):
    return f"until [ -e {file} ]; do sleep 0.02; done"


def reconcile_until(machine, *status):
    until(lambda: machine.runner("reconcile") and machine.status("job")[: len(status)] == status)


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def with_clock(machine, minutes):
    (folder := machine.home / str(minutes) / CLOCK).mkdir(parents=True)
    (folder / "sitecustomize.py").write_text(WRONG_CLOCK.replace("MINUTES", str(minutes)))
    machine.env["PYTHONPATH"] = str(folder)
    return machine


def answer_truthfully(machine, ledger):
    for request in machine.json("approvals"):
        happened = request["subject"]["arguments"]["ticket"] in ledger.tickets()
        machine.runner("approve", request["id"], "--happened" if happened else "--not-happened")


def test_each_run_has_one_holder_and_nothing_is_done_twice(project, deploying, ledger, start):
    begun = set()

    def respond(request):
        # Five runs at once take three runners, so the quickest cannot do it all.
        begun.add(name := mission_of(request))
        until(lambda: len(begun) > 4)
        return in_order(*(call("deploy", ticket=f"{name}/{step}") for step in range(2)))(request)

    server = deploying(respond, missions(12), {"maxRuns": 2})

    for process in [start(machine) for machine in [project.another() for _ in range(4)]]:
        finish(process)

    assert calls(server) == {(f"m{n}", "", step): 1 for n in range(12) for step in range(3)}
    assert Counter(ledger.tickets("began")) == {f"m{n}/{step}": 1 for n in range(12) for step in range(2)}
    claims = project.sql("select run, data ->> 'holder' as holder from events where type = 'run_claimed'")
    assert Counter(claim["run"] for claim in claims) == {f"m{n}-1": 1 for n in range(12)}
    assert len({claim["holder"] for claim in claims}) >= 3
    assert project.sql("select distinct phase from runs") == [{"phase": "Succeeded"}]
    project.runner("verify")


def test_a_holder_stopped_past_its_lease_does_not_act_on_the_reply_it_then_gets(
    project, deploying, ledger, start
):
    gate = Gate(DEPLOYS, step=0)
    server = deploying(gate)
    stopped = start(project.another())
    gate.reached()
    stopped.send_signal(signal.SIGSTOP)
    gate.open()
    reconcile_until(project, "Succeeded")
    before = project.refs(), calls(server)

    assert "job-1 was taken over" in finish(stopped)

    assert (project.refs(), calls(server)) == before
    assert ledger.tickets("began") == ["one"]


def test_the_deadline_kills_a_tools_whole_tree_while_its_runner_is_stopped(
    project, deploying, ledger, start, tmp_path
):
    pids, go = tmp_path / "pids", tmp_path / "go"
    pids.touch()
    child = f"sh -c 'trap \"\" TERM HUP; echo $$ >> {pids}; {wait_for(go)}'"
    # Itself, a child, and an orphan in a session of its own.
    tree = f"[ -e {go} ] || {{ echo $$ >> {pids}; (setsid {child} &); {child}; }}"
    server = deploying(DEPLOYS, before=tree, timeout="2s")
    stopped = start(project.another())
    try:
        until(lambda: len(pids.read_text().split()) == 3)
        stopped.send_signal(signal.SIGSTOP)
        reconcile_until(project, "Waiting", "EffectUnknown")
        assert not [pid for pid in pids.read_text().split() if is_alive(int(pid))]
    finally:
        go.touch()
    assert ledger.tickets() == []
    answer_truthfully(project, ledger)
    reconcile_until(project, "Succeeded")
    before = ledger.entries(), calls(server)

    assert "job-1 was taken over" in finish(stopped)

    project.runner("reconcile")
    assert (ledger.entries(), calls(server)) == before
    assert (ledger.tickets(), project.status("job")[0]) == (["one"], "Succeeded")
    project.runner("verify")


@pytest.mark.parametrize(("timeout", "reason"), [("10m", "EffectInFlight"), ("2s", "EffectUnknown")])
def test_the_late_receipt_of_a_stopped_holder_spares_the_person(
    project, deploying, ledger, start, tmp_path, timeout, reason
):
    server = deploying(DEPLOYS, before=wait_for(tmp_path / "go"), timeout=timeout)
    stopped = start(project.another())
    until(ledger.entries)
    stopped.send_signal(signal.SIGSTOP)
    (tmp_path / "go").touch()
    reconcile_until(project, "Waiting", reason)

    finish(stopped)
    project.runner("reconcile")

    assert (project.json("approvals"), project.status("job")[0]) == ([], "Succeeded")
    assert [entry.what for entry in ledger.entries()] == ["began", "took-effect"]
    assert calls(server) == {("job", "", 0): 1, ("job", "", 1): 1}
    assert server.requests[-1].results == [f"Receipt {ledger.entries()[0].key}"]
    project.runner("verify")


@pytest.fixture
def in_mid_tool(project, deploying, ledger, start, tmp_path):
    """A holder's tool waits for the file `go`, while a rival and a person do all that they can."""

    def set_up(holder_minutes, rival_minutes):
        slow_once = f"if mkdir {tmp_path / 'first'}; then {wait_for(tmp_path / 'go')}; fi"
        deploying(DEPLOYS, settings={"lease": "2m"}, before=slow_once, timeout="2m")
        rival = with_clock(project.another(), rival_minutes)
        holder = start(with_clock(project.another(), holder_minutes))
        until((tmp_path / "first").exists)
        rival.runner("reconcile")
        assert len(project.events("job", "run_recovered")) == (rival_minutes > holder_minutes)
        # Whoever is asked now finds no trace of the effect, and says so.
        answer_truthfully(project, ledger)
        rival.runner("reconcile")
        return holder, rival

    return set_up


@pytest.mark.parametrize("minutes", [(0, 7), (-7, 0), (7, -7)], ids=str)
def test_clocks_that_disagree_repeat_no_effect(project, in_mid_tool, ledger, tmp_path, minutes):
    holder, rival = in_mid_tool(*minutes)

    (tmp_path / "go").touch()
    finish(holder)
    rival.runner("reconcile")

    assert [entry.what for entry in ledger.entries()] == ["began", "took-effect"]
    assert (project.json("approvals"), project.status("job")[0]) == ([], "Succeeded")
    project.runner("verify")


def test_a_clock_that_is_ahead_repeats_no_effect_whose_receipt_never_comes(
    project, in_mid_tool, ledger, tmp_path
):
    holder, rival = in_mid_tool(0, 7)
    holder.send_signal(signal.SIGSTOP)
    (tmp_path / "go").touch()
    until(ledger.tickets)
    holder.kill()

    with_clock(rival, 7 + 10).runner("reconcile")  # ten minutes later
    answer_truthfully(project, ledger)
    rival.runner("reconcile")

    assert (ledger.tickets(), project.status("job")[0]) == (["one"], "Succeeded")


def test_a_shared_budget_holds_across_machines_and_most_of_it_is_used(project, ready, start):
    begun = set()

    def work(request):
        begun.add(mission_of(request))
        until(lambda: len(begun) == 3)
        return writes(50)(request)

    ceiling, till = 6, Till(team(plan_of("a", "b", "c"), a=work, b=work, c=work), seconds=0.05)
    files = missions(3, team="dev", budget={"usd": 100}) | {
        "specs/policy.yaml": spec("Policy", "all", budgets=[{"per": "month", "usd": ceiling}]),
        "specs/settings.yaml": spec("Settings", "default", maxRuns=1),
    }
    ready(till, files, provider={"prices": PRICES}, agent={"maxOutputTokens": OUTPUT_TOKENS})

    for process in [start(machine) for machine in [project.another() for _ in range(3)]]:
        finish(process)

    billed = sum(bill.usd for bill in till.bills)
    assert 0.7 * ceiling <= billed <= ceiling
    assert project.sql("select sum(cost_usd) as usd from runs") == [{"usd": pytest.approx(billed)}]
    assert [request["type"] for request in project.json("approvals")] == ["budget"]
