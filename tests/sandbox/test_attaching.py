"""The user's terminal is a pseudo-terminal of the test's."""

import os
import select
import signal
import subprocess
import sys
import termios

import pytest

CALLER = """
import asyncio, fcntl, os, pathlib, sys, termios
from runner.sandbox.command import Command
from tests.sandbox.opening import sandbox_named
if os.isatty(0):
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
setting, folder, script, timeout, *hosts = sys.argv[1:]
command = Command(script, pathlib.Path(folder), float(timeout), {"PS1": "ready> "}, hosts=hosts)
sys.exit(asyncio.run(sandbox_named(setting, pathlib.Path(folder).parent).attach(command)))
"""


def caller(machine, script, timeout="inf", *hosts):
    return [sys.executable, "-c", CALLER, machine.setting, machine.folder, script, timeout, *hosts]


class Terminal:
    def __init__(self):
        self.user, self.device = os.openpty()
        termios.tcsetwinsize(self.user, (31, 97))
        self.modes, self.unread, self.process = termios.tcgetattr(self.device), b"", None

    def start(self, arguments, **streams):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.device) | streams
        environment = os.environ | {"TERM": "vt100"}
        self.process = subprocess.Popen(arguments, **streams, env=environment, start_new_session=True)

    def expect(self, text, after_typing=""):
        os.write(self.user, after_typing.encode())
        while text.encode() not in self.unread:
            assert select.select([self.user], [], [], 20)[0], self.unread
            self.unread += os.read(self.user, 4096)
        self.unread = self.unread.partition(text.encode())[2]

    def exit_code(self):
        code = self.process.wait(20)
        assert termios.tcgetattr(self.device) == self.modes
        return code


@pytest.fixture
def terminal():
    yield (made := Terminal())
    if made.process:
        made.process.kill()
        made.process.communicate()
    os.close(made.user)
    os.close(made.device)


def test_a_shell_has_job_control_and_the_windows_size(machine, terminal):
    terminal.start(caller(machine, "PS1='ready> ' exec bash --norc -i"))
    terminal.expect("ready> ")
    terminal.expect("vt100 31 97", "echo $TERM $(stty size </dev/tty) >/dev/stderr\r")
    terminal.expect("ready> ")  # before its prompt, readline reads the size and writes it back
    termios.tcsetwinsize(terminal.user, (40, 120))
    terminal.expect("40 120", "while stty size | grep -q 31; do sleep 0.01; done; stty size\r")
    terminal.expect("job 2", "sh -c 'echo job $((1+1)); exec sed s/a/b/'\r")
    terminal.expect("Stopped", "\x1a")
    terminal.expect("ready> ")
    terminal.expect("s/a/b/", "fg\r")
    terminal.expect("b-z", "a-z\r")
    terminal.expect("ready> ", "\x03")
    terminal.expect("code 130", "echo code $?; exit 7\r")
    assert terminal.exit_code() == 7


def test_a_script_gets_ctrl_c_and_its_output_may_be_piped(machine, terminal):
    # No sleep: bash can spin for ever on a SIGINT that comes just as it starts to wait for a child.
    script = "trap 'echo piped; exit 5' INT; echo waiting >&2; while :; do :; done"
    terminal.start(caller(machine, script), stdout=subprocess.PIPE)
    terminal.expect("waiting")
    terminal.expect("^C", "\x03")
    assert (terminal.exit_code(), terminal.process.stdout.read()) == (5, b"piped\n")


@pytest.mark.parametrize("keyboard", [True, False])
def test_the_command_never_holds_the_users_terminal(machine, terminal, keyboard):
    users = os.fstat(terminal.device)
    code = f"""
import glob, os
held = [os.stat(path) for path in glob.glob("/dev/fd/*") + glob.glob("/dev/console") if os.path.exists(path)]
print("holds", {users.st_dev, users.st_rdev} in [(file.st_dev, file.st_rdev) for file in held], flush=True)
"""
    streams = {} if keyboard else {"stdin": subprocess.DEVNULL}
    terminal.start(caller(machine, f"python3 -S -c '{code}'; sleep 120"), **streams)
    terminal.expect("holds False")
    terminal.process.terminate()
    assert terminal.exit_code() == -signal.SIGTERM


def test_pipes_pass_through_whole_and_apart(machine):
    content = os.urandom(2_000_000)
    hidden = machine.file("notes")
    script = f"cat; test -t 0 || cat {hidden} >/dev/stderr 2>/dev/null || echo confined >&2; exit 3"
    done = subprocess.run(caller(machine, script), input=content, capture_output=True, timeout=20)
    assert (done.returncode, done.stdout == content) == (3, True)
    assert done.stderr == (b"decoy" if machine.setting == "unconfined" else b"confined\n")


def test_the_time_limit_and_the_hosts_hold(make_machine):
    machine = make_machine("bubblewrap")
    ask = (
        r"exec 4<>/dev/tcp/127.0.0.80/1023; printf 'CONNECT b.test:443 HTTP/1.0\r\n\r\n' >&4; head -c 12 <&4"
    )
    done = subprocess.run(caller(machine, ask, "inf", "a.test"), input="", capture_output=True, text=True)
    assert done.stdout == "HTTP/1.1 403" and done.stderr.startswith("[refused: b.test:443;")
    done = subprocess.run(caller(machine, "sleep 120", "0.1"), input="", capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (124, "[stopped: over the time limit of 0.1 s]\n")
