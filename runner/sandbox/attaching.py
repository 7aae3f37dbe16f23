"""Runs a command on the caller's terminal or pipes.

It gets none of the caller's descriptors: through one it could type on a terminal, or reopen a file to write.
"""

import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import replace

from runner.sandbox.command import Command, Outcome
from runner.sandbox.relay import relay
from runner.sandbox.streams import Streams
from runner.sandbox.terminal import stand_in

STDIN, STDOUT, STDERR = 0, 1, 2
STOPPED = 124  # as timeout(1) has it


async def attach(command: Command, run_on: Callable[[Command, Streams], Awaitable[Outcome]]) -> int:
    if os.isatty(STDIN):
        command = replace(command, env={"TERM": os.environ.get("TERM", "dumb"), **command.env})
    sys.stdout.flush()
    with ExitStack() as stack:
        outcome = await run_on(command, _streams(stack))
    if remarks := outcome.output.strip():
        print(remarks, file=sys.stderr)
    return STOPPED if outcome.exit_code is None else outcome.exit_code


def _streams(stack: ExitStack) -> Streams:
    def piped(stream: int) -> int:
        reader, writer = os.pipe()
        inward = stream == STDIN
        theirs, ends = (reader, (stream, writer)) if inward else (writer, (reader, stream))
        stack.callback(os.close, theirs)
        stack.enter_context(relay(*ends, inward=inward))
        return theirs

    screens = [stream for stream in (STDOUT, STDERR, STDIN) if os.isatty(stream) and os.isatty(STDIN)]
    source = stack.enter_context(stand_in(STDIN, screens[0])) if screens else piped(STDIN)
    output = source if STDOUT in screens else piped(STDOUT)
    if os.path.sameopenfile(STDOUT, STDERR):  # one stream keeps their order
        return Streams(source, output, output)
    return Streams(source, output, source if STDERR in screens else piped(STDERR))
