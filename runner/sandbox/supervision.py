"""Starts a back end's supervisor, collects the output and enforces the limits.

A supervisor passes the command its streams. Its own stderr is a socket, the lifeline. There it writes a NUL
once the sandbox stands and then the command's exit code, or else what went wrong. When the runner's end
closes, by choice or by death, it kills the command's processes. Its own end closes after the last of them.
"""

import asyncio
import os
import select
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from runner.core.errors import RunnerError
from runner.sandbox.command import Command, Outcome
from runner.sandbox.output import FLOOD_BYTES, Capture
from runner.sandbox.streams import Streams

# Models write bash, whatever they are told.
SHELL = shutil.which("bash", path="/bin:/usr/bin:/run/current-system/sw/bin") or "/bin/sh"
SCRIPT_BYTES = 130_000  # Linux takes no argument over 128 KiB
GRACE_SECONDS = 3

# Takes the shell's arguments, the streams and the lifeline. Returns the supervisor, if that is our child.
Start = Callable[[list[bytes], Streams, int], subprocess.Popen[bytes] | None]


class NeverStarted(RunnerError):
    """No part of the command has run."""


@contextmanager
def as_file(content: bytes) -> Iterator[int]:
    """A descriptor to read `content` from. Unlike arguments, other users cannot see it."""
    in_memory = getattr(os, "memfd_create", None)  # macOS has none
    with os.fdopen(in_memory("runner"), "w+b") if in_memory else tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield file.fileno()


async def supervise(
    command: Command,
    start: Start,
    listen: Callable[[bytes], None] = lambda _: None,
    grace: float = GRACE_SECONDS,
) -> Outcome:
    with ExitStack() as resources:
        try:
            capture = resources.enter_context(closing(Capture(listen)))
            nothing = os.open(os.devnull, os.O_RDONLY)
        except OSError as error:
            raise _failure(str(error), NeverStarted) from error
        resources.callback(os.close, nothing)
        ending = await run_on(
            Streams(nothing, capture.writer, capture.writer), command, start, capture.flooded, grace=grace
        )
    output = capture.output.text()
    if capture.output.flooded:
        return Outcome(None, f"{output}\n[stopped: over the output limit of {FLOOD_BYTES:,} bytes]")
    return Outcome(ending.exit_code, output + ending.output)


async def run_on(
    streams: Streams,
    command: Command,
    start: Start,
    *alarms: asyncio.Future[None],
    grace: float = GRACE_SECONDS,
) -> Outcome:
    """An alarm stops it early. The outcome holds none of the command's output, only what stopped it."""
    script = command.script.encode(errors="replace")
    if len(script) > SCRIPT_BYTES or b"\0" in script:
        return Outcome(None, f"[not run: a command is limited to {SCRIPT_BYTES:,} bytes, none of them NUL]")
    with ExitStack() as resources:
        try:
            process = _Supervised(start, [SHELL.encode(), b"-c", script], streams, resources)
        except OSError as error:
            raise _failure(str(error), NeverStarted) from error
        try:
            await asyncio.wait(
                [process.ended, *alarms], timeout=command.timeout, return_when=asyncio.FIRST_COMPLETED
            )
            in_time = process.has_ended() or process.report.partition(b"\0")[2].isdigit()
        finally:
            await process.stop(grace)
    if not in_time:
        return Outcome(None, f"\n[stopped: over the time limit of {command.timeout:g} s]")
    _, started, last_words = process.report.rpartition(b"\0")
    if not (started and last_words.isdigit()):
        reason = last_words.decode(errors="replace").strip() or "its supervisor died"
        raise _failure(reason, RunnerError if started else NeverStarted)
    return Outcome(int(last_words), "")


def _failure(reason: str, kind: type[RunnerError]) -> RunnerError:
    return kind(f"The sandbox failed: {reason}", "Run `runner doctor` to see which sandboxes work.")


class _Supervised:
    def __init__(self, start: Start, shell: list[bytes], streams: Streams, resources: ExitStack) -> None:
        self._loop = asyncio.get_running_loop()
        self.report = b""
        self.ended: asyncio.Future[None] = self._loop.create_future()

        self._lifeline, far_end = socket.socketpair()
        resources.enter_context(self._lifeline)
        with far_end:
            self._child = start(shell, streams, far_end.fileno())
        self._loop.add_reader(self._lifeline.fileno(), self._read_report)
        resources.callback(self._loop.remove_reader, self._lifeline.fileno())

    def has_ended(self) -> bool:
        """A runner that was paused wakes to its timer before it has read what came meanwhile."""
        waiting = select.poll()
        waiting.register(self._lifeline, select.POLLIN)
        while not self.ended.done() and waiting.poll(0):
            self._read_report()
        return self.ended.done()

    async def stop(self, grace: float) -> None:
        """Returns when every process is gone, however often it is cancelled meanwhile."""
        with suppress(OSError):  # macOS objects once the far end has closed
            self._lifeline.shutdown(socket.SHUT_WR)
        last_resort = self._loop.call_later(grace, self._child.kill if self._child else self._end)
        cancellation = None
        while not self.ended.done():
            try:
                await asyncio.shield(self.ended)
            except asyncio.CancelledError as error:
                cancellation = error
        last_resort.cancel()
        if self._child:
            self._child.wait()
        if cancellation:
            raise cancellation

    def _read_report(self) -> None:
        chunk = self._lifeline.recv(4096)
        self.report = (self.report + chunk)[-4096:]
        if not chunk:
            self._end()

    def _end(self) -> None:
        self._loop.remove_reader(self._lifeline)
        if not self.ended.done():
            self.ended.set_result(None)
