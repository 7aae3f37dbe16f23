"""Ends every process that a command started."""
# ruff: noqa: PTH123, PTH208, SIM105

import os
import sys

from . import kernel

SIGKILL = 9


def adopt_orphans() -> None:
    """A process that loses its parent becomes ours, so none can slip away. macOS has nothing like it."""
    if sys.platform == "linux":
        kernel.turn_on(kernel.PR_SET_CHILD_SUBREAPER)


def collect() -> dict[int, int]:
    """The exit codes, as a shell gives them, of the children that have ended since the last call."""
    codes = {}
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            code = os.waitstatus_to_exitcode(ended[1])
            codes[ended[0]] = code if code >= 0 else 128 - code
    except ChildProcessError:
        pass
    return codes


def kill_all(shell: int) -> None:
    _kill(-shell)
    try:
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                # Each death hands us the next generation. A child's id cannot be reused until we collect it.
                for child in _children() if sys.platform == "linux" else [shell]:
                    _kill(child)
                os.wait()
    except ChildProcessError:
        pass


def _kill(target: int) -> None:
    try:
        os.kill(target, SIGKILL)
    except (ProcessLookupError, PermissionError):
        pass


def _children() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit() and _parent(name) == os.getpid()]


def _parent(process: str) -> int | None:
    try:
        with open(f"/proc/{process}/stat", "rb") as status:
            return int(status.read().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return None
