"""Does slow work once, in a thread, however many callers want its result at the same time."""

import asyncio
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

ResultT = TypeVar("ResultT")


class Once(Generic[ResultT]):
    """A failure is not kept: the next caller tries again."""

    def __init__(self) -> None:
        self._results: dict[Hashable, ResultT] = {}
        self._locks: dict[Hashable, asyncio.Lock] = {}

    async def in_thread(self, key: Hashable, make: Callable[[], ResultT]) -> ResultT:
        async with self._locks.setdefault(key, asyncio.Lock()):
            if key not in self._results:
                self._results[key] = await asyncio.to_thread(make)
        return self._results[key]
