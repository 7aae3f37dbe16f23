"""The replies that stay open, of any front."""

import asyncio
from collections import Counter

from runner.api.service.refusals import Refusal


class Streams:
    def __init__(self) -> None:
        self._open: dict[asyncio.Task[None], str] = {}
        self._counts: Counter[str] = Counter()
        self._ended: set[asyncio.Task[None]] = set()
        self._is_closing = False

    def __len__(self) -> int:
        return len(self._open)

    def require_room(self, who: str, most: int) -> None:
        if self._counts[who] >= most:
            advice = "Close one, or raise `gateway.limits.streams` in Settings."
            raise Refusal("rate_limited", f"The limit is {most:,} open streams.", advice)

    def add(self, request: asyncio.Task[None], who: str) -> None:
        self._open[request] = who
        self._counts[who] += 1
        if self._is_closing:
            self.end(request)

    def end(self, request: asyncio.Task[None]) -> None:
        if request not in self._ended:
            self._ended.add(request)
            request.cancel()

    def remove(self, request: asyncio.Task[None]) -> bool:
        """Says whether it was ended from here."""
        if (who := self._open.pop(request, None)) is not None:
            self._counts[who] -= 1
            if not self._counts[who]:
                del self._counts[who]
        if was_ended := request in self._ended:
            self._ended.remove(request)
        return was_ended

    def close(self) -> None:
        self._is_closing = True
        for request in self._open:
            self.end(request)
