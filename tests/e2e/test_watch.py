"""`reconcile --watch`. With `--poll 1h`, only a file or the clock can have woken it."""

import re
import signal
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.support.clocks import Clock
from tests.support.deploying import only_request, policy
from tests.support.forge_server import Answer
from tests.support.forges import forge_site
from tests.support.model_server import http_error, say
from tests.support.needs import need
from tests.support.project import Machine, mission, new_project, spec, until

PATIENCE_SECONDS = 20  # less than a pass takes to look again by itself
ASKS = {"call": {"ask_user": {"question": "Which?"}}}
SCRIPT = [
    {"when": "Do slow.", "replies": [{"say": "Done.", "delay": "10m"}]},
    {"when": "Do ask", "replies": [ASKS, {"say": "Done."}]},
    {"replies": [{"say": "Done."}]},
]
SCRIPTED = {
    "replies.yaml": yaml.safe_dump(SCRIPT),
    "specs/crew.yaml": [
        spec("Provider", "fake", type="scripted", script="replies.yaml"),
        spec("Agent", "coder", model="fake/m"),
    ],
}
COUNTS_RUNS = """\
import gc, os, signal

def count(*_):
    from runner.reconcile.status import Status

    statuses = [each for each in gc.get_objects() if type(each) is Status]
    os.write(2, b"Runs held: %d\\n" % len({each.latest.run for each in statuses if each.latest}))

signal.signal(signal.SIGUSR1, count)
"""


class Watcher:
    def __init__(self, machine, folder, options):
        folder.mkdir()
        self._log, self._trace = folder / "log", folder / "trace"
        with self._log.open("w") as log:
            env = {"GIT_TRACE": str(self._trace)}
            self.process = machine.start("reconcile", "--watch", *options, env=env, stdout=log, stderr=log)

    @property
    def text(self):
        return self._log.read_text()

    def says(self, words, times=1):
        self.until(lambda: self.text.count(words) >= times)

    def until(self, condition):
        try:
            until(lambda: condition() or self.process.poll() is not None, PATIENCE_SECONDS)
        finally:
            assert condition(), self.text

    def looks(self):
        """The listings that passes made."""
        return self._trace.read_text().count("ls-remote --symref")

    def polls(self):
        return self._trace.read_text().count("ls-remote --heads")

    def sockets(self):
        """Nothing where there is no /proc."""
        return sum(each.is_socket() for each in Path(f"/proc/{self.process.pid}").glob("fd/*"))

    def comes_to_rest(self):
        """Several polls in a row start no pass."""
        for _ in range(5):
            looks, enough = self.looks(), self.polls() + 4
            self.until(lambda enough=enough: self.polls() >= enough)
            if self.looks() == looks:
                return
        pytest.fail(f"It never rests:\n{self.text}")

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        assert (self.process.wait(30), "Traceback" in self.text) == (0, False), self.text


@pytest.fixture
def watch(tmp_path_factory):
    with ExitStack() as stack:

        def start(machine, *options):
            watcher = Watcher(machine, tmp_path_factory.mktemp("watch") / "files", options)
            stack.enter_context(watcher.process)
            stack.callback(watcher.process.kill)
            return watcher

        yield start


def prepared(machine, files=None):
    machine.commit(SCRIPTED | (files or {}))
    machine.init()
    return machine


def test_a_save_shows_problems_or_the_plan_and_only_a_push_runs_it(project, watch):
    watcher = watch(prepared(project), "--poll", "1h")
    watcher.says("Waiting for a commit to origin/main.")
    refs = project.refs()

    project.write({"specs/.job.yaml.swp": "x", "specs/4913": "", "specs/job.yaml~": "x", "other.yaml": "x"})
    project.write(mission(agent="codr"))
    watcher.says("Changed specs/job.yaml: 1 problem.\nspecs/job.yaml:")
    project.write({"specs/job.tmp": mission()["specs/job.yaml"]})
    (project.path / "specs/job.tmp").replace(project.path / "specs/job.yaml")
    watcher.says("Changed specs/job.yaml: the specs are valid.\n+ start job-1: the mission is new\n")
    for name in ("one", "two"):  # the second is in a folder that is watched by then
        project.write({f"teams/new/{name}.yaml": spec("Agent", name, model="fake/m")})
        watcher.says(f"Changed teams/new/{name}.yaml: the specs are valid.\n+ start job-1")
    for path in ("skills/a/SKILL.md", ".claude/skills/b/SKILL.md"):
        project.write({path: "No front matter."})
        watcher.says(f"{path}:1: the skill")
    assert project.refs() == refs
    assert not re.search(r"swp|4913|yaml~|other|\.tmp", watcher.text)

    project.commit(mission("slow"))
    watcher.says("job-1 Succeeded")
    project.write(mission("next"))
    watcher.says("+ start next-1")
    project.commit()
    watcher.says("next-1 Succeeded")

    watcher.stop(signal.SIGINT)
    assert "Waiting for" not in watcher.text.partition("Stopping")[2]
    assert project.status("slow")[1] == "Interrupted"
    assert "lease" not in project.state_file("slow-1/run.yaml")


def test_a_commit_runs_with_no_remote_and_from_a_linked_worktree(tmp_path, watch):
    main, linked = prepared(new_project(tmp_path, with_remote=False)), Machine(tmp_path / "linked")
    main.git("worktree", "add", "-q", "-b", "draft", str(linked.path))
    watcher = watch(linked, "--poll", "1h")
    watcher.says("Waiting for a commit to main.")
    watcher.until(watcher.polls)

    linked.write({".runner/specs/crew.yaml": SCRIPTED["specs/crew.yaml"]})
    watcher.says(".runner/specs/crew.yaml")
    linked.write({".runner/specs/job.yaml": mission()["specs/job.yaml"]})
    watcher.says("Changed .runner/specs/job.yaml: the specs are valid.\n+ start job-1")
    linked.commit()
    main.git("merge", "-q", "draft")

    watcher.says("job-1: Succeeded")
    watcher.stop()


def test_it_polls_both_branches_outlasts_an_outage_and_repeats_nothing(project, tmp_path, watch):
    state, away = tmp_path / "state.git", tmp_path / "away"
    project.git("init", "-q", "--bare", str(state))
    locked = spec("Provider", "locked", type="openai", apiKey={"env": "NO_SUCH_KEY"})
    files = {
        "specs/settings.yaml": spec("Settings", "default", stateRemote=str(state)),
        "specs/locked.yaml": [locked, spec("Agent", "locked", model="locked/m")],
    }
    files |= mission("left", agent="locked") | mission("broken", agent="nobody") | mission("ask")
    other = prepared(project, files).another()
    project.remote.rename(away)
    watcher = watch(project, "--poll", "100ms")
    watcher.says("Could not read from")
    away.rename(project.remote)
    watcher.says("Waiting for a commit to origin/main, or a decision on ask-1")
    watcher.comes_to_rest()

    project.remote.rename(away)
    watcher.says("error: Could not read from", times=2)
    looks = watcher.looks()
    watcher.until(lambda: watcher.looks() > looks + 1)
    project.write(mission("saved") | {"specs/broken.yaml": None})
    watcher.says("+ start saved-1")
    away.rename(project.remote)
    watcher.says("Working again", times=2)

    other.commit(mission())
    watcher.says("job-1: Succeeded")
    other.runner("cancel", "ask")
    watcher.says("Waiting for a commit to origin/main.\n")
    watcher.comes_to_rest()
    watcher.stop()

    counts = {"error: Could not read": 2, "left-1 is left to": 1, "ask-1: Waiting": 1, "Nothing to do": 0}
    assert {words: watcher.text.count(words) for words in counts} == counts, watcher.text


def test_a_back_off_ends_by_the_wall_clock_and_a_provider_is_missed_once(project, ready, watch):
    answers = [http_error(401, "Bad key.")]
    server = ready(lambda request: answers[-1], mission())
    clock = Clock(project)
    watcher = watch(project, "--poll", "100ms", "--max-time", "24h")
    watcher.says("job-1: Waiting (ProviderUnavailable)")
    watcher.until(lambda: len(server.requests) == 2)
    watcher.comes_to_rest()
    assert len(server.requests) == 2

    looks = watcher.looks()
    clock.advance(minutes=-10)
    watcher.until(lambda: watcher.looks() > looks)
    watcher.comes_to_rest()
    assert len(server.requests) == 2

    answers.append(say("Done."))
    watcher.process.send_signal(signal.SIGSTOP)
    clock.advance(minutes=20)
    watcher.process.send_signal(signal.SIGCONT)
    watcher.says("job-1: Succeeded")
    counts = {"the model call failed": 1, "Waiting (ProviderUnavailable)": 2, "answers again": 1}
    assert {words: watcher.text.count(words) for words in counts} == counts, watcher.text

    clock.advance(hours=24)
    assert watcher.process.wait(30) == 0


def test_it_wakes_for_a_schedule_and_says_when(project, watch):
    clock = Clock(project).set("2027-03-14T07:20Z")
    project.env["TZ"] = "UTC"
    nightly = spec("Schedule", "nightly", cron="30 7 * * *", mission={"agent": "coder", "goal": "Do it."})
    watcher = watch(prepared(project, {"specs/nightly.yaml": nightly}), "--poll", "1h")
    watcher.says("Waiting for a commit to origin/main, or 2027-03-14 07:30 UTC.")

    clock.set("2027-03-14T07:29:59Z")

    watcher.says("nightly-20270314T0730Z: Succeeded")
    watcher.says("or 2027-03-15 07:30 UTC.")
    watcher.stop()


def test_a_new_day_brings_a_new_budget(project, ready, watch):
    clock = Clock(project).set("2027-03-13T23:40Z")
    ready(lambda request: say("Done.").with_usage(99_000, 10), mission("early"))
    watcher = watch(project, "--poll", "100ms")
    watcher.says("early-1: Succeeded")
    project.commit(mission("late") | policy(budgets=[{"per": "day", "tokens": 100_000}]))
    watcher.says("a decision on late-1")
    project.runner("reject", only_request(project)["id"])
    project.commit(mission("later"))
    watcher.says("later-1: Waiting (SharedBudgetSpent)")
    watcher.comes_to_rest()

    clock.set("2027-03-14T00:00Z")

    watcher.until(lambda: re.search("later?-1: Succeeded", watcher.text))
    watcher.stop()


def test_signing_applies_from_the_pass_after_it_is_merged(project, tmp_path, watch):
    need("ssh-keygen")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    prepared(project).env["STATE_KEY"] = (tmp_path / "key").read_text()
    watcher = watch(project, "--poll", "100ms")
    watcher.says("Waiting for")

    signing = {"key": {"env": "STATE_KEY"}, "publicKeys": [(tmp_path / "key.pub").read_text()]}
    project.commit({"specs/settings.yaml": spec("Settings", "default", signing=signing)} | mission())
    watcher.says("is not signed")
    assert "job-1 starts" not in watcher.text
    project.runner("restore", "--accept", project.refs()["refs/heads/runner/state"])

    watcher.says("job-1: Succeeded")
    watcher.stop()
    assert "gpgsig" in project.on_remote("cat-file", "commit", "runner/state")


def test_new_settings_do_not_wait_for_a_long_run(project, watch):
    watcher = watch(prepared(project, mission("slow")), "--poll", "100ms")
    watcher.says("slow-1 starts")

    project.commit({"specs/settings.yaml": spec("Settings", "default", lease="1h")})

    watcher.until(lambda: len(project.events("slow-1", "run_claimed")) == 2)
    assert [event["data"]["reason"] for event in project.events("slow-1", "run_paused")] == ["Interrupted"]


def test_it_takes_over_from_a_process_that_dies_on_this_machine(project, watch):
    prepared(project, mission("slow"))
    with project.start("reconcile") as holder:
        try:
            until(lambda: any(path.endswith("run.yaml") for path in project.state_files()))
            watcher = watch(project, "--poll", "100ms")
            watcher.says("Another runner holds it")
            watcher.comes_to_rest()
        finally:
            holder.kill()
    watcher.until(lambda: "lost its runner" in watcher.text or "The runner died" in watcher.text)
    watcher.stop()


def test_it_listens_to_the_forge_through_an_outage_and_leaks_nothing(tmp_path, watch):
    with forge_site("github") as site:
        hosted = site.repository(tmp_path)
        prepared(hosted.machine("ana"), mission("ask"))
        clock = Clock(bot := hosted.machine())
        watcher = watch(bot, "--poll", "100ms")
        watcher.says("a decision on ask-1")

        def sockets_after_a_pass():
            asked = len(site.requests)
            clock.advance(minutes=1)
            watcher.until(lambda: len(site.requests) > asked)
            watcher.comes_to_rest()
            return watcher.sockets()

        first, *_, last = (sockets_after_a_pass() for _ in range(4))
        assert last <= first + 1  # one may be closing; a leak would add three

        site.faults.append(lambda request: Answer(503))
        clock.advance(minutes=1)
        watcher.says("The watch goes on")
        asked = len(site.requests)
        watcher.until(lambda: len(site.requests) > asked + 1)
        site.faults.clear()
        watcher.says("Working again")
        watcher.comes_to_rest()

        # Closing moves no ref.
        hosted.close("ana", hosted.pulls()[0].number)
        clock.advance(minutes=1)
        watcher.says("ask-1: Succeeded")
        watcher.stop()
        assert watcher.text.count("error:") == 1


def test_a_silent_remote_does_not_hold_up_the_end(project, watch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        project.git("remote", "set-url", "origin", f"git://127.0.0.1:{server.getsockname()[1]}/silent")
        watcher = watch(project)
        with server.accept()[0]:
            watcher.stop()
    assert watcher.text == ""


def test_what_cannot_mend_itself_ends_it_at_the_start(project, watch):
    project.commit(SCRIPTED | mission())
    watcher = watch(project)
    assert watcher.process.wait(PATIENCE_SECONDS) == 3
    assert "Run `runner init`" in watcher.text
    assert "more than zero" in project.runner("reconcile", "--watch", "--poll", "0s", exits=2).stderr
    assert "only with --watch" in project.runner("reconcile", "--poll", "1s", exits=2).stderr
    assert "git checkout" in project.runner("-C", str(project.home), "reconcile", "--watch", exits=2).stderr


def test_what_it_read_for_earlier_runs_leaves_its_memory(project, watch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(COUNTS_RUNS)
    prepared(project).env["PYTHONPATH"] = str(tmp_path)
    watcher = watch(project, "--poll", "1h")
    for run in range(1, 7):
        project.commit(mission(rerun=run))
        watcher.says(f"job-{run}: Succeeded")

    watcher.process.send_signal(signal.SIGUSR1)
    watcher.says("Runs held:")
    assert 0 < int(re.search(r"Runs held: (\d+)", watcher.text)[1]) <= 3  # the last two passes saw those
