"""One start of a program in the sandbox, as a series of requests for its model."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, closing

from runner.core.errors import RunnerError
from runner.core.text import clip
from runner.mission.outside.coding.programs.program import Program
from runner.mission.outside.coding.relay.door import Door, Request
from runner.sandbox.bubblewrap import Bubblewrap
from runner.sandbox.command import Command, Outcome, Sandbox
from runner.sandbox.output import Capture
from runner.sandbox.streams import Streams

NOT_FOUND = 127
LAST_WORDS_CHARS = 600


class Session:
    def __init__(self, door: Door, process: asyncio.Task[Outcome], errors: Capture) -> None:
        self.process = process
        self._door, self._errors = door, errors

    async def next_request(self, seconds: float, *signals: asyncio.Event) -> Request | None:
        """None if the program has ended, a signal is set or the time is over."""
        coming = asyncio.create_task(self._door.requests.get())
        others = [asyncio.create_task(signal.wait()) for signal in signals]
        try:
            await asyncio.wait(
                [coming, self.process, *others], timeout=seconds, return_when="FIRST_COMPLETED"
            )
            return coming.result() if coming.done() and not self.process.done() else None
        finally:
            for task in coming, *others:
                task.cancel()

    def last_words(self, redact: Callable[[str], str]) -> str:
        return clip(redact(self._errors.output.text()).strip(), LAST_WORDS_CHARS)


@asynccontextmanager
async def started(
    sandbox: Sandbox, command: Command, door: Door, listen: Callable[[bytes], None]
) -> AsyncIterator[Session]:
    """No process outlives it, and by then `listen` has been given all the output."""
    with ExitStack() as pipes:
        output, errors = (pipes.enter_context(closing(each)) for each in (Capture(listen), Capture()))
        pipes.callback(os.close, nothing := os.open(os.devnull, os.O_RDONLY))
        process = asyncio.create_task(sandbox.run_on(command, Streams(nothing, output.writer, errors.writer)))
        try:
            yield Session(door, process, errors)
        finally:
            process.cancel()
            await asyncio.gather(process, return_exceptions=True)


def unfit(sandbox: Sandbox, program: Program) -> RunnerError | None:
    """Only with a network of its own can a program reach the relay while nothing else can."""
    if sandbox.image or isinstance(sandbox, Bubblewrap):
        return None
    return RunnerError(
        f"{program.title} needs the bubblewrap sandbox, and this machine would use {sandbox.name}.",
        "Run on Linux with bubblewrap (`runner doctor` says what it lacks), and with `sandbox: auto`.",
    )


def unusable(program: Program, exit_code: int | None, last_words: str) -> RunnerError:
    """For one that never asked its model."""
    if exit_code == NOT_FOUND:
        cause = f"{program.title} is not installed, or the sandbox does not show it: {last_words}"
        return RunnerError(cause, program.how_to_install)
    how = (
        "never asked its model" if exit_code is None else f"ended with {exit_code} before it asked its model"
    )
    advice = f"It may be too old, or need `toolchains` in Settings. {program.how_to_install}"
    return RunnerError(f"{program.title} {how}. {last_words}".strip(), advice)
