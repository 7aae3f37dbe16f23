"""`status`, `show`, `logs`, and what a pass prints."""

import os
import pty
import shutil
from contextlib import suppress

from tests.support.model_server import call, say
from tests.support.models import Gate, in_order, writes
from tests.support.project import mission

HOSTILE = "\x1b]0;title\x07\x1b[2J\n::error::forged\n##[error]forged\n```\n# Heading [red]x[/red] @someone"


def test_status_lists_every_spec_before_and_after_a_pass(project, ready):
    ready(writes(), mission())
    assert project.status("job") == ("Pending", "NotStarted", None)
    assert "has not run yet" in project.runner("show", "job", exits=2).stderr
    project.runner("reconcile")

    rows = [line.split() for line in project.runner("status").stdout.splitlines()]

    assert rows[1] == ["Mission", "job", "Succeeded", "Unchecked", "job-1", "$0.0008", "runner/result/job-1"]
    assert ["Team", "dev", "Ready", "Valid"] in rows
    assert "Did you mean 'job-1'" in project.runner("logs", "jbo-1", exits=2).stderr


def test_logs_follow_a_run_step_by_step_until_it_ends(project, ready):
    gate = Gate(writes(3), step=1)
    ready(gate, mission())
    with project.start("reconcile") as process:
        gate.reached()
        with project.start("logs", "-f", "job") as follower:
            assert any("coder write f0.txt" in line for line in follower.stdout)
            gate.open()
            rest = follower.stdout.read()
        process.communicate()

    assert (rest.count("write f"), "Succeeded" in rest, follower.returncode) == (2, True, 0)


def test_a_models_text_stays_text(project, ready):
    ready(in_order(call("read", path=HOSTILE), say(HOSTILE)), mission())
    in_ci = {"GITHUB_ACTIONS": "true"}

    outputs = [
        project.runner(*args, env=in_ci)
        for args in (["reconcile"], ["show", "job"], ["logs", "job", "--full"])
    ]

    for text in (done.stdout + done.stderr for done in outputs):
        assert "forged" in text
        assert "\x1b" not in text
        assert "##[" not in text
        assert not any(line.lstrip().startswith("::") for line in text.splitlines())
    spelled = HOSTILE.replace("\x1b", "\\x1b").replace("\x07", "\\x07")
    assert f"````\n{spelled}\n````" in project.state_file("report.md")


def test_a_terminal_shows_each_agent_and_the_running_cost(project, ready):
    gate = Gate(writes(2), step=1)
    ready(gate, mission())
    screen, terminal = pty.openpty()
    with project.start("reconcile", stderr=terminal, env={"TERM": "xterm", "COLUMNS": "100"}) as process:
        os.close(terminal)
        shown = b""
        while not (b"$0.0004" in shown and b"write f0.txt" in shown):
            shown += os.read(screen, 65536)
        gate.open()
        with suppress(OSError):
            while more := os.read(screen, 65536):
                shown += more
    os.close(screen)

    assert (b"\x1b[" in shown, b"coder" in shown, process.returncode) == (True, True, 0)


def test_offline_uses_the_cache_or_the_checkouts_copy(project, ready):
    ready(writes(), mission())
    project.runner("reconcile")
    clone = project.another()
    clone.git("fetch", "-q", "origin", "runner/state:refs/remotes/origin/runner/state")
    empty, partial = project.another(), project.another()
    partial.runner("status")
    shutil.rmtree(project.remote)

    project.runner("status", exits=3)
    empty.runner("status", "--offline", exits=3)
    assert "once without --offline" in partial.runner("logs", "job", "--offline", exits=3).stderr
    for machine in (project, clone):
        done = machine.runner("show", "job", "--offline")
        assert ("Succeeded" in done.stdout, "Offline: this state was written" in done.stderr) == (True, True)


def test_a_reader_that_leaves_does_not_end_the_work(project, ready):
    ready(writes(), mission())
    for args in (["reconcile"], ["logs", "job"], ["sql", "from events", "--json"]):
        with project.start(*args, cold=True) as process:
            process.stdout.close()
            process.stderr.close()
        assert process.returncode == 0
    assert project.status("job")[0] == "Succeeded"


def test_rows_too_wide_for_the_terminal_are_listed_field_by_field(project, ready):
    ready(writes(), mission())
    project.runner("reconcile")
    screen, terminal = pty.openpty()
    with project.start("sql", "from runs", stdout=terminal, env={"COLUMNS": "80"}):
        pass
    lines = [line.split() for line in os.read(screen, 65536).decode().splitlines()]
    os.close(screen)
    os.close(terminal)
    assert ["cost_usd", "0.0008"] in lines
