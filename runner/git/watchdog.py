"""Ends a git command whose remote has gone silent. Git has no such limit for SSH, nor for a handshake."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from threading import Event

from runner.core.errors import UsageError

VARIABLE = "RUNNER_GIT_TIMEOUT"
DEFAULT_SECONDS = 120


def patience() -> int:
    seconds = os.environ.get(VARIABLE) or str(DEFAULT_SECONDS)
    if not seconds.isdecimal() or not int(seconds):
        raise UsageError(f"{VARIABLE} is {seconds!r}.", "Set it to a whole number of seconds, such as 300.")
    return int(seconds)


def has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return False
    return True


def collect(process: subprocess.Popen[bytes], seconds: int, abandoned: Event) -> tuple[bytes, bytes]:
    """The process's output. It may take any time, as long as it keeps reporting progress."""
    heard, heard_at = 0, time.monotonic()
    while not abandoned.is_set():
        try:
            return process.communicate(timeout=0.5)
        except subprocess.TimeoutExpired as so_far:
            size = len(so_far.stdout or b"") + len(so_far.stderr or b"")
        if size > heard:
            heard, heard_at = size, time.monotonic()
        elif time.monotonic() - heard_at > seconds:
            break
    # Leaving the block closes the pipes, which an ssh that outlives git would keep open.
    with process:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
    if abandoned.is_set():
        return b"", b"The runner is stopping, and waits for it no longer."
    return b"", f"The remote was silent for {seconds} s; {VARIABLE} sets that limit.".encode()
