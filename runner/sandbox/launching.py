"""Hands commands to the launcher, which stays up because starting Python costs more than the sandbox."""

import atexit
import marshal
import socket
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

from runner.sandbox.supervision import as_file

# Imported as a package of its own, so that it loads nothing else of the runner's.
_SERVE = "import sys; sys.path.append(sys.argv[1]); from launcher.server import serve; serve()"


def launch(plan: dict[str, Any], output: int, lifeline: int) -> None:
    with as_file(marshal.dumps(plan)) as file:
        try:
            socket.send_fds(_launcher(), [b"!"], [file, output, lifeline])
        except ConnectionError:  # someone killed it
            _launcher.cache_clear()
            socket.send_fds(_launcher(), [b"!"], [file, output, lifeline])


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
