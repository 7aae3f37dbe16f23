"""Looks for messages and orders between an agent's steps, so seldom that it costs them next to nothing."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from runner.core.errors import RunnerError

LEAST_PAUSE_SECONDS = 0.3
PAUSE_PER_SECOND_SPENT = 25
PATIENCE_SECONDS = 2


class Glance:
    def __init__(self, look: Callable[[], Awaitable[None]]) -> None:
        self._look, self._time = look, asyncio.get_running_loop().time
        self._next_at = 0.0

    async def __call__(self) -> None:
        started = self._time()
        # The first step follows a claim, which has just been to the remote.
        self._next_at = self._next_at or started + LEAST_PAUSE_SECONDS
        if started < self._next_at:
            return
        self._next_at = started + PATIENCE_SECONDS * PAUSE_PER_SECOND_SPENT
        # The work goes on while the remote is away.
        with suppress(RunnerError, TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                await self._look()
        now = self._time()
        self._next_at = now + max(LEAST_PAUSE_SECONDS, (now - started) * PAUSE_PER_SECOND_SPENT)
