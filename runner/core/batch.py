"""Lets many callers share one slow operation, such as a commit or a push."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, TypeVar

# Callers that became ready together arrive a few turns of the event loop apart.
GATHERING_SECONDS = 0.001

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")


class Batcher(Generic[ItemT, ResultT]):
    """Runs `work` in a thread, one batch at a time. What arrives meanwhile forms the next batch."""

    def __init__(
        self,
        work: Callable[[list[ItemT]], Sequence[ResultT]],
        hold_back: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """A batch keeps growing while `hold_back` is awaited."""
        self._work, self._hold_back = work, hold_back
        self._queue: list[tuple[ItemT, asyncio.Future[ResultT]]] = []
        self._worker: asyncio.Task[None] | None = None

    async def submit(self, item: ItemT) -> ResultT:
        future: asyncio.Future[ResultT] = asyncio.get_running_loop().create_future()
        self._queue.append((item, future))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._drain())
        return await asyncio.shield(future)

    async def _drain(self) -> None:
        await asyncio.sleep(GATHERING_SECONDS)
        while self._queue:
            batch, self._queue = self._queue, []
            try:
                if self._hold_back:
                    await self._hold_back()
                    batch, self._queue = [*batch, *self._queue], []
                results = await asyncio.to_thread(self._work, [item for item, _ in batch])
            except Exception as error:
                for _, future in batch:
                    future.set_exception(error)
            else:
                for (_, future), result in zip(batch, results, strict=True):
                    future.set_result(result)


class Line:
    """Does short jobs one after another in one thread. Many threads would only contend, and end apart."""

    def __init__(self) -> None:
        self._batcher: Batcher[Callable[[], Any], Any] = Batcher(lambda jobs: list(map(outcome_of, jobs)))

    async def do(self, job: Callable[[], ResultT]) -> ResultT:
        outcome: ResultT | Exception = await self._batcher.submit(job)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def outcome_of(job: Callable[[], ResultT]) -> ResultT | Exception:
    """In a batch, the fault of one is not another's."""
    try:
        return job()
    except Exception as error:
        return error
