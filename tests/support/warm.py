"""Runs a command in a fork of a process that has imported everything, since imports are most of its cost.

The fork runs the real `main`, with its own arguments, folder, variables, pipes, signals and exit code.
`COLD=1 make test` starts the installed command every time.
"""

import atexit
import fcntl
import itertools
import json
import os
import re
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import termios
import threading
import weakref
from functools import cached_property, partial
from pathlib import Path

# No import reads these, and a command with any other variable starts cold. /proc does not show a fork's
# variables, so a test that looks for one there starts cold too.
READ_LATE = re.compile(
    r"HOME|RUNNER_\w+|(\w+_)?(KEY|TOKEN|BASE_URL|SECRET|PASSWORD|WEBHOOK)|GITHUB_\w+|COLUMNS|SSL_CERT_FILE"
    r"|TERM|PROMPT_TOOLKIT_NO_CPR|TMPDIR|CI|CI_\w+|GITEA_\w+|SOPS_\w+|OTEL_\w+|TEMPORAL_\w+"
    r"|GIT_(TRACE\w*|SSH_COMMAND|SSL_CAINFO|LFS_SKIP_SMUDGE|STRATEGY|AUTHOR_NAME)"
    r"|NUMBER|DEPLOY_PIN|UNRELATED|MINE|PEER|CONTAINERS_\w+|DOCKER_HOST|XDG_RUNTIME_DIR|TESTS_IMAGE|TZ"
)
CLOCK = "clock"  # the folder of tests/support/clocks.py, whose code a fork can run late
OPTIONS = {"stdin", "stdout", "stderr", "cwd", "env", "text", "start_new_session", "preexec_fn"}
# These may ask a model or serve. Any other command is forked from a server of half the size.
WORKING = {"reconcile", "try", "chat", "review", "submit", "demo", "doctor", "test", "replay", "serve", "mcp"}
WORKING |= {"worker"}
STARTING_SECONDS = 240


def take_terminal():
    """The one `preexec_fn` that a fork knows."""
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Servers:
    def __init__(self, env):
        self._env = env
        # Forks share a hash seed. Two servers take turns, so that a reliance on the order of a set shows.
        self._all = self._light, *full = [Server(env, size) for size in ("light", "full", "full")]
        self._turns = itertools.cycle(full)

    def addresses(self):
        return [server.address for server in self._all]

    def share(self, addresses):
        """Uses the servers of another process, since each takes seconds to start."""
        for server, address in zip(self._all, addresses, strict=True):
            server.address = address

    def start(self, words, **options):
        """As `Popen`, which it is if the command needs a cold start."""
        is_plain = options.keys() <= OPTIONS and options.get("preexec_fn") in (None, take_terminal)
        if is_plain and self._suits(options["env"]):
            return Fork(next(self._turns) if WORKING & {*words} else self._light, words, **options)
        return subprocess.Popen(words, **options)

    def _suits(self, env):
        changed = {name for name, _ in env.items() ^ self._env.items() if not READ_LATE.fullmatch(name)}
        if env.get("PYTHONPATH", "").endswith(f"/{CLOCK}"):
            changed.remove("PYTHONPATH")
        if "PATH" in changed and shutil.which("git", path=env.get("PATH", "")):  # GitPython's import needs it
            changed.discard("PATH")
        return not changed and sys.platform == "linux" and not os.environ.get("COLD")


class Fork(subprocess.Popen):
    """The server's child. As one of our own would, it keeps its id until it has been waited for."""

    def __init__(self, server, words, *, cwd, env, start_new_session=False, preexec_fn=None, **options):
        self._server, self._reaping = server, threading.Lock()
        self._request = [words, cwd, env, start_new_session, bool(preexec_fn)]
        super().__init__(words, **options)

    def _execute_child(self, *given):
        """`Popen` has made the pipes by now, and goes on to serve them."""
        pipes = given[10:16]  # the reading and the writing end of each
        stdin, _, _, stdout, _, stderr = pipes
        self.pid = self._server.fork(self._request, [stdin, stdout, stderr])
        self._close_pipe_fds(*pipes)
        self._end = os.pidfd_open(self.pid)
        weakref.finalize(self, os.close, self._end)

    def poll(self):
        return self._code(0)

    def wait(self, timeout=None):
        if self._code(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def _code(self, seconds):
        ending = select.poll()
        ending.register(self._end, select.POLLIN)
        if ending.poll(seconds and max(seconds, 0) * 1000):
            with self._reaping:
                if self.returncode is None:
                    self.returncode = self._server.reap(self.pid)
        return self.returncode


class Server:
    def __init__(self, env, size):
        self._env, self._size, self._starting = env, size, threading.Lock()

    def fork(self, request, streams):
        with tempfile.TemporaryFile("w+") as file:
            json.dump(request, file, default=os.fsdecode)
            file.seek(0)
            return self._ask(b"fork", [file.fileno(), *streams])

    def reap(self, pid):
        return self._ask(b"%d" % pid, [])

    def _ask(self, message, files):
        with self._starting:
            address = self.address
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as line:
            line.settimeout(STARTING_SECONDS)
            line.connect(address)
            socket.send_fds(line, [message], files)
            return int(line.recv(32))

    @cached_property
    def address(self):
        folder = tempfile.mkdtemp(prefix="forks-")
        # With -P, as for the installed command, the script's folder is not searched for modules.
        words = [sys.executable, "-P", Path(__file__).with_name("fork_server.py"), self._size]
        env = self._env | {"HOME": "/nonexistent", "RUNNER_CACHE": "/nonexistent"}
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            listener.bind(address := f"{folder}/socket")
            listener.listen()
            process = subprocess.Popen(words, env=env, stdin=listener, stdout=subprocess.PIPE)
        for step in partial(shutil.rmtree, folder), process.wait, process.kill:  # they run in reverse
            atexit.register(step)
        return address
