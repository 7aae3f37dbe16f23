"""Runners that share a relay and a provider's limits, while they and the relay are killed."""

import os
import signal
import threading
import time

from tests.crashes.outside import Ledger, mission_of
from tests.e2e.test_signing import Key
from tests.support.deploying import policy
from tests.support.model_server import call, http_error, say
from tests.support.models import Gate, in_order
from tests.support.project import mission, until
from tests.support.relaying import relay_settings, relaying

# Notes who pushes the state. Once told to, it kills the relay, whose push has landed by then.
HOOK = """\
#!/bin/sh
grep -q refs/heads/runner/state || exit 0
echo "$HOME" >> {folder}/pushers
if git log -1 -p runner/state | grep -q '^+.*effect_intended' && mv {folder}/victim {folder}/killed; then
  kill -9 "$(cat {folder}/killed)"
fi 2> /dev/null
"""


def missions(names):
    return {path: each for name in names for path, each in mission(name).items()}


class Crowd:
    """Counts the calls in flight."""

    def __init__(self, respond):
        self._respond, self._now, self.most = respond, set(), 0

    def __call__(self, request):
        self._now.add(threading.get_ident())
        self.most = max(self.most, len(self._now))
        time.sleep(0.05)
        self._now.remove(threading.get_ident())
        return self._respond(request)


def test_two_runners_share_pushes_and_a_limit_and_a_lost_answer_repeats_nothing(project, ready, tmp_path):
    def respond(request):
        if len(ledger.tickets()) == request.step == 0:  # both must be at work, with two runs each
            until(lambda: sum(path.startswith("active/") for path in project.state_files()) == 4, 240)
        writing = call("write", path="f.txt", content=mission_of(request))
        return in_order(writing, call("deploy", ticket=mission_of(request)))(request)

    key, ledger, crowd = Key(tmp_path / "key"), Ledger(tmp_path / "ledger"), Crowd(respond)
    settings, secret = relay_settings(
        maxRuns=2, signing={"key": {"env": "STATE_KEY"}, "publicKeys": [key.public]}
    )
    # The effect happens only if its intent is on the remote, and the relay's secret is out of its reach.
    proof = f"git -C {project.remote} grep -q $RUNNER_IDEMPOTENCY_KEY runner/state || exit 1"
    tool = ledger.tool("deploy", approval="never", before=f'{proof}; [ -z "$RUNNER_RELAY_SECRET" ] || exit 1')
    files = {"specs/more.yaml": [settings, tool]} | policy(budgets=[{"per": "day", "usd": 50, "time": "9h"}])
    project.env |= key.env | secret
    ready(
        crowd, files | missions("abcd"), agent={"tools": ["deploy"]}, provider={"limits": {"concurrency": 1}}
    )
    (hook := project.remote / "hooks/post-receive").parent.mkdir(exist_ok=True)
    hook.write_text(HOOK.format(folder=tmp_path))
    hook.chmod(0o755)
    one, other = project.another(), project.another()
    for machine in (one, other):
        machine.env |= key.env | secret

    with relaying(project) as relay:
        with one.start("reconcile") as first, other.start("reconcile") as second:
            told = first.communicate()[1] + second.communicate()[1]
        assert (first.returncode, second.returncode, "does without" in told) == (0, 0, False), told
        assert ({*(tmp_path / "pushers").read_text().split()}, crowd.most) == ({str(project.home)}, 1)
        assert all(f"{name}-1" in project.on_remote("show", "runner/state:README.md") for name in "abcd")

        project.commit(missions("e"))
        (tmp_path / "victim").write_text(str(relay.pid))
        assert "does without" in one.runner("reconcile").stderr
        assert relay.wait() == -signal.SIGKILL

    assert (
        sorted(ledger.tickets()) == [project.result(f"{name}-1", "f.txt") for name in "abcde"] == [*"abcde"]
    )
    project.runner("verify")
    assert project.sql("select phase, count(*) n from runs group by 1") == [{"phase": "Succeeded", "n": 5}]


def test_a_killed_runner_frees_its_slot_and_a_waiting_run_is_kept_and_cancelled_for_nothing(project, ready):
    gate, (settings, secret) = Gate(in_order(), 0), relay_settings(lease="3s")
    project.env |= secret
    limits = {"concurrency": 1, "requestsPerMinute": 2}
    server = ready(gate, {"specs/settings.yaml": settings} | mission("dies"), provider={"limits": limits})
    other = project.another()
    other.env |= secret

    def lease_of(run):
        return [each for each in project.state_file(f"{run}/run.yaml").splitlines() if "until" in each]

    with relaying(project), project.start("reconcile") as doomed:
        gate.reached()
        os.kill(doomed.pid, signal.SIGSTOP)
        project.commit(mission("dies", suspend=True) | mission("first", priority=1))
        with other.start("reconcile") as waiting:
            try:
                until(lambda: any("first-1" in path for path in project.state_files()))
                claimed = lease_of("first-1")
                until(lambda: lease_of("first-1") != claimed)
                assert len(server.requests) == 1
                project.commit(mission("last"))
                until(lambda: any("last-1" in path for path in project.state_files()))
                doomed.kill()
                until(lambda: not lease_of("first-1"))
                project.runner("cancel", "last-1")
                assert waiting.wait(30) == 0
            finally:
                gate.open(), doomed.kill(), waiting.kill()

    assert list(map(mission_of, server.requests)) == ["dies", "first"]
    assert (project.status("last")[0], project.events("last-1", "model_requested")) == ("Cancelled", [])
    assert "input_tokens: 0" in project.state_file("last-1/run.yaml")


def test_spacing_gives_way_to_a_short_lease_and_an_absent_relay_costs_no_effect(project, ready, tmp_path):
    ledger, (settings, secret) = Ledger(tmp_path / "ledger"), relay_settings(lease="12s", pushesPerMinute=6)
    project.env |= secret
    files = {"specs/more.yaml": [settings, ledger.tool("deploy", approval="never")]} | mission()
    ready(in_order(call("deploy", ticket="a")), files, agent={"tools": ["deploy"]})
    told = project.runner("reconcile").stderr
    assert ("Pushes now go every 10s" in told, "does without" in told) == (True, True), told
    assert ledger.tickets() == ["a"]


def test_without_a_relay_a_runner_keeps_to_its_part_of_a_limit(project, ready):
    gate, crowd = Gate(in_order(), 0), Crowd(in_order())
    ready(
        lambda request: (gate if mission_of(request) == "held" else crowd)(request),
        mission("held"),
        provider={"limits": {"concurrency": 2}},
    )
    with project.start("reconcile") as holding:
        try:
            gate.reached()
            os.kill(holding.pid, signal.SIGSTOP)  # so that it takes none of the others
            project.commit(missions("abcd"))
            project.another().runner("reconcile")
        finally:
            holding.kill(), gate.open()
    assert crowd.most == 1


def test_a_429_holds_back_the_other_runs_of_a_provider_that_has_no_limits(project, ready):
    refused_at, times = [], []

    def respond(request):
        if mission_of(request) == "refused" and not refused_at:
            refused_at.append(time.monotonic())
            return http_error(429, retry_after=1.5)
        if mission_of(request) == "other" and not request.step:
            until(
                lambda: (
                    refused_at and "model_failed" in next(project.cache.rglob("refused-1.jsonl")).read_text()
                )
            )
            return call("read", path="specs/crew.yaml")
        times.append(time.monotonic())
        return say("Done.")

    ready(respond, missions(["refused", "other"]))
    project.runner("reconcile")
    assert len(times) == 2 and min(times) >= refused_at[0] + 1.5
