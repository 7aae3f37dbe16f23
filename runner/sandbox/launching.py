"""Hands commands to the launcher, which stays up because starting Python costs more than the sandbox."""

import atexit
import marshal
import socket
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from runner.sandbox.streams import Streams
from runner.sandbox.supervision import as_file

# Imported as a package of its own, so that it loads nothing else of the runner's.
_SERVE = "import sys; sys.path.append(sys.argv[1]); from launcher.server import serve; serve()"
ANSWER_SECONDS = 30


def launch(plan: dict[str, Any], streams: Streams, lifeline: int, *more: int) -> None:
    _request(plan, lifeline, *streams, *more)


def listen_beside(process: int, addresses: Sequence[tuple[str, int]]) -> list[socket.socket]:
    """A listener for each address, in the network namespace of that process."""
    answers, far_end = socket.socketpair()
    with answers:
        with far_end:
            _request({"process": process, "addresses": [(*each,) for each in addresses]}, far_end.fileno())
        return receive_listeners(answers, len(addresses))


def receive_listeners(answers: socket.socket, count: int) -> list[socket.socket]:
    answers.settimeout(ANSWER_SECONDS)
    listeners = []
    for _ in range(count):
        words, files, *_ = socket.recv_fds(answers, 4096, 1)
        if not files:
            raise OSError(words.decode(errors="replace"))
        listeners.append(socket.socket(fileno=files[0]))
    return listeners


def _request(plan: dict[str, Any], *files: int) -> None:
    with as_file(marshal.dumps(plan)) as file:
        try:
            socket.send_fds(_launcher(), [b"!"], [file, *files])
        except ConnectionError:  # someone killed it
            _launcher.cache_clear()
            socket.send_fds(_launcher(), [b"!"], [file, *files])


@cache
def _launcher() -> socket.socket:
    requests, far_end = socket.socketpair()
    with far_end:
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _SERVE, Path(__file__).parent],
            stdin=far_end.fileno(),
            stdout=subprocess.DEVNULL,
            env={},
            cwd="/",
            start_new_session=True,
        )
    for step in process.wait, process.kill, requests.close:  # they run in reverse
        atexit.register(step)
    return requests
