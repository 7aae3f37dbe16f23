"""Does slow work once, however many callers want its result at the same time."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

ResultT = TypeVar("ResultT")


class Once(Generic[ResultT]):
    """A failure is not kept: the next caller tries again."""

    def __init__(self) -> None:
        self._results: dict[Hashable, ResultT] = {}
        self._locks: dict[Hashable, asyncio.Lock] = {}

    async def get(self, key: Hashable, make: Callable[[], Awaitable[ResultT]]) -> ResultT:
        if key not in self._results:
            async with self._locks.setdefault(key, asyncio.Lock()):
                if key not in self._results:
                    self._results[key] = await make()
        return self._results[key]

    async def in_thread(self, key: Hashable, make: Callable[[], ResultT]) -> ResultT:
        return await self.get(key, lambda: asyncio.to_thread(make))
