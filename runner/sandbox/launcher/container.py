"""Supervises one container. It outlives a killed runner, and so can remove the container even then.

The container starts with a shell that opens named pipes, and reads its orders from the last of them. So the
engine never learns the script or a variable, and what it says is never taken for the command's output.
"""

import errno
import fcntl
import os
import select
import subprocess
import termios
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from .listening import LISTENERS, listen
from .supervisor import ERRORS, LIFELINE
from .timeline import ENGINE_LOG, INSPECTION, PRESERVE, STOP, note

ORDERS = "orders"
TETHER = "tether"  # nothing is written to it, and at its end the container kills its command
STREAMS = {"input": 0, "output": 1, "errors": ERRORS}
KILLED = 137
START_SECONDS, ENGINE_SECONDS = 120, 30
GLANCE_SECONDS, NAP_SECONDS = 0.002, 0.2


class Container:
    def __init__(self, plan: dict[str, Any]) -> None:
        self._plan, self._name, self._folder = plan, plan["container"], Path(plan["record"])
        self._pipes = Path(plan["pipes"])
        self._copiers: list[threading.Thread] = []

    def supervise(self) -> None:
        # The shell could not open a pipe whose other end nobody holds.
        held = {name: os.open(self._pipes / name, os.O_RDWR) for name in self._plan["piped"]}
        os.open(self._pipes / TETHER, os.O_RDWR)  # for as long as this process lives
        exit_code, client = None, self._start()
        try:
            if (exit_code := self._run(client, held)) is not None:
                self._report(exit_code)  # now, so that the removal does not count against its time limit
        finally:
            self._finish(client, exit_code)
        if exit_code is None:
            self._report(KILLED)

    def _report(self, exit_code: int) -> None:
        for copier in self._copiers:
            while copier.is_alive() and not _has_hung_up(0):
                copier.join(NAP_SECONDS)
        with suppress(BrokenPipeError):  # the runner has died
            os.write(LIFELINE, b"%d" % exit_code)

    def _start(self) -> "subprocess.Popen[bytes]":
        terminal = 0 if os.isatty(0) else subprocess.DEVNULL
        with (self._folder / ENGINE_LOG).open("wb") as log:
            return subprocess.Popen(
                [self._plan["engine"], *self._plan["arguments"]],
                stdin=terminal,
                stdout=terminal,
                stderr=log,
                cwd=self._folder,  # podman's monitor leaves a file there when memory runs out
                env=self._plan["environment"],
                start_new_session=True,
                preexec_fn=_take_terminal,  # no other thread runs yet
            )

    def _run(self, client: "subprocess.Popen[bytes]", held: dict[str, int]) -> int | None:
        """None if it was stopped."""
        with self._arrival(client) as orders:
            if self._is_unwanted(0):
                return None
            if self._plan["doors"]:
                self._open_doors()
            for name, file in held.items():
                self._connect(name)
                os.close(file)
            note(str(self._folder), "started", supervisor=os.getpid())
            os.write(LIFELINE, b"\0")
            orders.write(self._plan["orders"])
        ended = os.pidfd_open(client.pid)
        while client.poll() is None:
            if self._is_unwanted(NAP_SECONDS, ended):
                return None
        if client.returncode < 0:
            raise OSError(f"{self._plan['engine']} was killed")
        return client.returncode

    def _arrival(self, client: "subprocess.Popen[bytes]") -> BinaryIO:
        """The pipe for its orders. Nothing cuts this short, since a half-made container cannot be removed."""
        deadline = time.monotonic() + START_SECONDS
        while client.poll() is None and time.monotonic() < deadline:
            try:
                file = os.open(self._pipes / ORDERS, os.O_WRONLY | os.O_NONBLOCK)
            except OSError as error:
                if error.errno != errno.ENXIO:  # which says that nobody reads it yet
                    raise
                time.sleep(GLANCE_SECONDS)
            else:
                os.set_blocking(file, True)
                return os.fdopen(file, "wb")
        said = (self._folder / ENGINE_LOG).read_text(errors="replace").strip()
        raise OSError(said[-2000:] or "the container did not start")

    def _open_doors(self) -> None:
        process = int(self._ask("container", "inspect", "--format", "{{.State.Pid}}").stdout or 0)
        # An engine in a virtual machine, or outside our own container, numbers processes in its own way.
        with suppress(OSError):
            if self._name.encode() in Path(f"/proc/{process}/cmdline").read_bytes():
                if not (child := os.fork()):  # since there is no way back from its namespaces
                    _listen_and_exit(process, self._plan["doors"])
                if not os.waitpid(child, 0)[1]:
                    return
        raise OSError(
            "no proxy for the workspace's `network`: this user cannot enter the container's network"
        )

    def _connect(self, name: str) -> None:
        if name == "input":
            ends = 0, os.open(self._pipes / name, os.O_WRONLY)
        else:
            ends = os.open(self._pipes / name, os.O_RDONLY), STREAMS[name]
        copier = threading.Thread(target=_copy, args=ends, daemon=True)
        copier.start()
        if name != "input":
            self._copiers.append(copier)

    def _is_unwanted(self, seconds: float, *wakers: int) -> bool:
        return _has_hung_up(seconds, *wakers) or (self._folder / STOP).exists()

    def _finish(self, client: "subprocess.Popen[bytes]", exit_code: int | None) -> None:
        if exit_code is None:
            self._ask("stop")
            with suppress(subprocess.TimeoutExpired):
                client.wait(ENGINE_SECONDS)
            client.kill()
        is_preserved = (self._folder / PRESERVE).exists()
        inspection = self._ask("container", "inspect").stdout if exit_code != 0 or is_preserved else b""
        is_removed = not is_preserved and not self._ask("rm", "--force", "--volumes").returncode
        with suppress(FileNotFoundError):  # the cache was deleted
            if inspection:
                (self._folder / INSPECTION).write_bytes(inspection)
            if is_removed or is_preserved:
                note(str(self._folder), "removed" if is_removed else "kept")

    def _ask(self, *words: str) -> "subprocess.CompletedProcess[bytes]":
        arguments = [self._plan["engine"], *words, self._name]
        try:
            return subprocess.run(
                arguments,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=self._plan["environment"],
                timeout=ENGINE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess(arguments, 1, b"", b"")


def _has_hung_up(seconds: float, *wakers: int) -> bool:
    return LIFELINE in select.select([LIFELINE, *wakers], [], [], seconds)[0]


def _take_terminal() -> None:
    """So that the engine hears of the window's size."""
    if os.isatty(0):
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)


def _listen_and_exit(process: int, addresses: list[tuple[str, int]]) -> None:
    try:
        listen(process, addresses, LISTENERS)
        os._exit(0)
    finally:
        os._exit(1)


def _copy(source: int, sink: int) -> None:
    """Closes the named pipe, to pass on an end of file or a broken pipe."""
    with suppress(OSError):
        while chunk := os.read(source, 1 << 16):
            while chunk:
                chunk = chunk[os.write(sink, chunk) :]
    os.close(source or sink)
