import asyncio
import os
import shutil
import signal
import subprocess
import tempfile

import pytest

from runner.core.errors import RunnerError
from runner.sandbox import output
from runner.sandbox.command import Command, Outcome
from runner.sandbox.supervision import supervise
from tests.support.needs import need


def test_gives_the_exit_code_and_both_streams_in_order(machine):
    assert machine.run("echo a; echo b >&2; echo c >/dev/stderr; exit 7") == Outcome(7, "a\nb\nc\n")


def test_death_by_signal_is_an_exit_code(machine):
    assert machine.run("kill -KILL $$") == Outcome(137, "")


def test_signals_have_their_usual_effect(machine):
    assert machine.run("yes | head -1; kill -INT $$; echo survived") == Outcome(130, "y\n")


def test_runs_at_the_mount_point(machine):
    mount_point = machine.sandbox().mount_point(machine.folder)
    is_moved = machine.setting in ("bubblewrap", "podman")
    assert str(mount_point) == ("/workspace" if is_moved else str(machine.folder))
    assert machine.run("pwd > here").exit_code == 0
    assert (machine.folder / "here").read_text() == f"{mount_point}\n"


def test_has_no_input_and_no_terminal(machine):
    assert machine.run("cat; (: </dev/tty) 2>/dev/null || echo none") == Outcome(0, "none\n")


def test_home_and_tmpdir_are_thrown_away(machine, monkeypatch):
    temporary = machine.root / "tmp"
    temporary.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    assert machine.run("mkdir -p ~/a/b && touch $TMPDIR/c && chmod 0 ~/a") == Outcome(0, "")
    assert machine.run("test -e ~/a || test -e $TMPDIR/c").exit_code == 1
    assert list(temporary.iterdir()) == []


def test_the_environment_is_an_allow_list(machine, monkeypatch):
    monkeypatch.setenv("VENDOR_API_KEY", "decoy")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    outcome = machine.run('echo "$VENDOR_API_KEY|$TZ|$GIVEN"', env={"GIVEN": "a\n--b"})
    assert outcome.output == "|Asia/Tokyo|a\n--b\n"


def test_multiprocessing_and_asyncio_work(machine):
    code = """
import asyncio, multiprocessing
asyncio.run(asyncio.sleep(0))
with multiprocessing.get_context("fork").Pool(2) as pool: print(pool.map(abs, [-1, -2]))
"""
    assert machine.python(code) == Outcome(0, "[1, 2]\n")


def test_invalid_utf8_is_replaced(machine):
    assert machine.run(r"printf 'a\377b'").output == "a\ufffdb"


def test_long_output_keeps_its_head_and_tail(machine):
    outcome = machine.run("echo first; head -c 3000000 /dev/zero; echo last")
    assert outcome.exit_code == 0
    assert outcome.output.startswith("first\n") and outcome.output.endswith("last\n")
    assert "[2,000,011 bytes left out]" in outcome.output
    assert len(outcome.output) < 1_001_000


def test_a_character_across_head_and_tail_stays_whole():
    kept = output.Output()
    text = "a" * (output.KEPT_BYTES - 1) + "é"
    kept.add(text.encode())
    assert kept.text() == text


def test_a_flood_is_stopped(machine):
    outcome = machine.run("yes")
    assert outcome.exit_code is None
    assert outcome.output.endswith("over the output limit of 100,000,000 bytes]")


def test_a_slow_command_is_stopped(machine):
    outcome = machine.run("sleep 600", timeout=0.1)
    assert outcome == Outcome(None, "\n[stopped: over the time limit of 0.1 s]")


@pytest.mark.parametrize("script", ["touch ran #\0", "touch ran #" + "x" * 200_000], ids=["nul", "huge"])
def test_a_script_that_cannot_be_passed_is_not_run(machine, script):
    outcome = machine.run(script)
    assert outcome.exit_code is None and "not run" in outcome.output
    assert not (machine.folder / "ran").exists()


def test_a_failure_to_start_is_no_exit_code(machine):
    shutil.rmtree(machine.folder)
    with pytest.raises(RunnerError, match=r"[Nn]o such file|does not exist"):
        machine.run("true")


def test_a_variable_with_a_nul_is_refused(machine):
    with pytest.raises(RunnerError, match=r"NUL|null"):
        machine.run("true", env={"GIVEN": "a\0b"})


def test_a_killed_launcher_is_replaced(make_machine):
    need("ps")
    machine = make_machine("unconfined")
    launcher = int(machine.run("ps -o ppid= -p $PPID").output)
    assert os.waitpid(launcher, os.WNOHANG) == (0, 0)  # it is this test's child
    os.kill(launcher, signal.SIGKILL)
    os.waitid(os.P_PID, launcher, os.WEXITED | os.WNOWAIT)
    assert machine.run("echo again") == Outcome(0, "again\n")


def test_commands_run_side_by_side(machine):
    codes = range(3 if machine.setting == "podman" else 12)

    async def run_all(sandbox):
        return await asyncio.gather(*(sandbox.run(machine.command(f"echo {n}; exit {n}")) for n in codes))

    assert asyncio.run(run_all(machine.sandbox())) == [Outcome(n, f"{n}\n") for n in codes]


def test_tidying_up_after_a_command_does_not_count_against_its_time(tmp_path):
    def start(shell, streams, lifeline):
        os.write(lifeline, b"\0%d" % 7)
        return subprocess.Popen(["cat"], stdin=lifeline)  # which ends only when it is told to

    assert asyncio.run(supervise(Command("exit 7", tmp_path, 0), start)) == Outcome(7, "")
