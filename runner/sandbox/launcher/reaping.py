"""Ends every process that a command started."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from . import kernel


def adopt_orphans() -> None:
    """A process that loses its parent becomes ours, so none can slip away. macOS has nothing like it."""
    if sys.platform == "linux":
        kernel.turn_on(kernel.PR_SET_CHILD_SUBREAPER)


def collect() -> dict[int, int]:
    """The exit codes, as a shell gives them, of the children that have ended since the last call."""
    codes = {}
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            code = os.waitstatus_to_exitcode(ended[1])
            codes[ended[0]] = code if code >= 0 else 128 - code
    return codes


def kill_all(shell: int) -> None:
    _kill(-shell)
    with suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                # Each death hands us the next generation. A child's id cannot be reused until we collect it.
                for child in _children() if sys.platform == "linux" else [shell]:
                    _kill(child)
                os.wait()


def _kill(target: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(target, signal.SIGKILL)


def _children() -> list[int]:
    return [int(process.name) for process in Path("/proc").glob("[0-9]*") if _parent(process) == os.getpid()]


def _parent(process: Path) -> int | None:
    try:
        return int((process / "stat").read_bytes().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return None
