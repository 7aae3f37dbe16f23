"""A daemon holds a lock for as long as it lives, which shows across process namespaces."""

import asyncio
import fcntl
import os
import signal
import subprocess
import sys
import time

import pytest

DAEMON = """python3 -S -c '
import fcntl, os, signal, time
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork(): os._exit(0)
os.setsid()
if os.fork(): os._exit(0)
open("started", "w")
time.sleep(120)
'
until test -e started; do sleep 0.01; done
"""
RUNNER = """
import asyncio, pathlib, signal, sys
from runner.sandbox.command import Command
from tests.sandbox.opening import sandbox_named
signal.signal(signal.SIGINT, lambda *_: None)
setting, folder, script = sys.argv[1:]
sandbox = sandbox_named(setting, pathlib.Path(folder).parent)
print(asyncio.run(sandbox.run(Command(script, pathlib.Path(folder), 60))).output, end="")
"""


def daemon_lives(machine):
    return is_locked(machine.folder / "lock")


def is_locked(file):
    with file.open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def start_runner(machine, script):
    arguments = [sys.executable, "-c", RUNNER, machine.setting, machine.folder, script]
    runner = subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, start_new_session=True)
    wait_until((machine.folder / "started").exists)
    return runner


def test_on_exit_though_the_daemon_holds_the_pipe(machine):
    assert machine.run(DAEMON).exit_code == 0
    assert not daemon_lives(machine)


def test_on_reaching_a_limit(machine):
    assert machine.run(DAEMON + "yes").exit_code is None
    assert not daemon_lives(machine)


def test_on_repeated_cancellation(machine):
    async def cancel():
        task = asyncio.create_task(machine.sandbox().run(machine.command(DAEMON + "sleep 120")))
        await asyncio.to_thread(wait_until, (machine.folder / "started").exists)
        assert daemon_lives(machine)
        while task.cancel():
            await asyncio.sleep(0)
        assert task.cancelled()
        assert not daemon_lives(machine)

    asyncio.run(cancel())


def test_on_cancellation_while_starting(machine):
    async def cancel():
        task = asyncio.create_task(machine.sandbox().run(machine.command("sleep 2; touch late")))
        await asyncio.sleep(0)
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    assert not (machine.folder / "late").exists()


def test_when_the_runner_is_killed(machine):
    with start_runner(machine, DAEMON + "sleep 120") as runner:
        assert daemon_lives(machine)
        runner.kill()
    wait_until(lambda: not daemon_lives(machine))


def test_ctrl_c_reaches_only_the_runner(machine):
    with start_runner(machine, "touch started; until test -e go; do sleep 0.01; done; echo done") as runner:
        os.killpg(runner.pid, signal.SIGINT)
        (machine.folder / "go").touch()
        assert runner.stdout.read() == "done\n"
