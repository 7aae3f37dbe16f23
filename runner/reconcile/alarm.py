"""A time that any task can bring forward, and one can wait for."""

import asyncio
from contextlib import suppress

NEVER = float("inf")


class Alarm:
    def __init__(self) -> None:
        self._at = NEVER
        self._moved = asyncio.Event()

    def within(self, seconds: float) -> None:
        self._at = min(self._at, asyncio.get_running_loop().time() + seconds)
        self._moved.set()

    async def rung(self) -> None:
        """Returns once it is time, and unsets the alarm."""
        with suppress(TimeoutError):
            while True:
                self._moved.clear()
                async with asyncio.timeout_at(None if self._at == NEVER else self._at):
                    await self._moved.wait()
        self._at = NEVER
