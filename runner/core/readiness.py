"""Tells whatever runs this process as a service how it stands: systemd by its socket, a probe by a file."""

import os
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path

from runner.core.text import one_line

PULSE_SECONDS = 10
# No child process may speak for this one.
_SOCKET, _FILE = (os.environ.pop(name, "") for name in ("NOTIFY_SOCKET", "RUNNER_PULSE_FILE"))


@cache
def announce() -> None:
    """The service works. From now on the file is touched for as long as the event loop turns."""
    _notify("READY=1\nSTATUS=")
    if _FILE:
        _pulse()


def complain(cause: str) -> None:
    _notify(f"STATUS={one_line(cause, 500)}")


def _pulse() -> None:
    import asyncio

    with suppress(OSError):  # which the probe then finds
        Path(_FILE).touch()
    asyncio.get_running_loop().call_later(PULSE_SECONDS, _pulse)


def _notify(message: str) -> None:
    """As sd_notify(3) describes."""
    if _SOCKET:
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.sendto(message.encode(errors="replace"), _SOCKET.replace("@", "\0", _SOCKET[0] == "@"))
