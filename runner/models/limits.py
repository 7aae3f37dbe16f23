"""Holds calls to a provider's limits, and decides whose call is next."""

import asyncio
import math
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from runner.spec.kinds.provider import Limits

WINDOW_SECONDS = 60
# Of so many slots, one goes to the run that has waited longest, whatever its priority.
TURN_OF_THE_OLDEST = 4


@dataclass(frozen=True)
class Need:
    """Of one call."""

    provider: str
    limits: Limits | None
    run: str
    priority: int
    tokens: int  # at worst


@dataclass
class Report:
    """How a call went."""

    tokens: int = 0
    pause: float = 0  # the seconds for which the provider wants no calls


Release = Callable[[Report], None]


class Limiter:
    """For the calls of one process, or those of a fleet in its relay."""

    def __init__(self) -> None:
        self._lanes: dict[str, Lane] = defaultdict(Lane)

    async def take(self, need: Need) -> Release:
        return await self._lanes[need.provider].take(need)

    def is_paused(self, provider: str) -> bool:
        return provider in self._lanes and self._lanes[provider].paused_until > _now()

    def pause(self, provider: str, seconds: float) -> None:
        lane = self._lanes[provider]
        lane.paused_until = max(lane.paused_until, _now() + seconds)


@dataclass
class _Call:
    tokens: int
    counts_until: float


class Lane:
    """The calls to one provider."""

    def __init__(self) -> None:
        self.paused_until = 0.0
        self._limits = Limits.unset()
        self._in_flight = self._tokens = self._granted = 0
        self._recent: deque[_Call] = deque()  # `_tokens` is their sum
        # By run. One that is served goes to the back.
        self._waiting: dict[str, deque[tuple[Need, asyncio.Future[_Call]]]] = {}
        self._timer: asyncio.TimerHandle | None = None

    async def take(self, need: Need) -> Release:
        self._limits = need.limits or Limits.unset()
        granted: asyncio.Future[_Call] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(need.run, deque()).append((need, granted))
        self._grant()
        try:
            return partial(self._release, await asyncio.shield(granted))
        except asyncio.CancelledError:
            if granted.done():
                self._release(granted.result(), Report())
            else:
                self._waiting[need.run].remove((need, granted))
                if not self._waiting[need.run]:
                    del self._waiting[need.run]
                self._grant()
            raise

    def _release(self, call: _Call, report: Report) -> None:
        self._forget_old(now := _now())
        if call.counts_until > now:
            self._tokens, call.tokens = self._tokens + report.tokens - call.tokens, report.tokens
        self._in_flight -= 1
        self.paused_until = max(self.paused_until, now + report.pause)
        self._grant()

    def _grant(self) -> None:
        """A call that does not fit holds up those behind it, or small ones would starve a large one."""
        if self._timer:
            self._timer.cancel()
        self._forget_old(now := _now())
        while self._waiting and self._in_flight < (self._limits.concurrency or math.inf):
            need, granted = (calls := self._waiting[self._next_run()])[0]
            if (then := self._next_chance(need)) > now:
                self._timer = asyncio.get_running_loop().call_at(then, self._grant)
                return
            del self._waiting[need.run], calls[0]
            if calls:
                self._waiting[need.run] = calls
            self._recent.append(call := _Call(need.tokens, now + WINDOW_SECONDS))
            self._in_flight, self._granted = self._in_flight + 1, self._granted + 1
            self._tokens += need.tokens
            granted.set_result(call)

    def _next_run(self) -> str:
        if (self._granted + 1) % TURN_OF_THE_OLDEST == 0:
            return next(iter(self._waiting))
        return max(self._waiting, key=lambda run: self._waiting[run][0][0].priority)

    def _next_chance(self, need: Need) -> float:
        """A call that is larger than the limit goes alone."""
        requests, tokens = self._limits.requests_per_minute, self._limits.tokens_per_minute
        is_full = (requests and len(self._recent) >= requests) or (
            tokens and self._tokens and self._tokens + need.tokens > tokens
        )
        return max(self.paused_until, self._recent[0].counts_until if is_full else 0)

    def _forget_old(self, now: float) -> None:
        while self._recent and self._recent[0].counts_until <= now:
            self._tokens -= self._recent.popleft().tokens


def _now() -> float:
    return asyncio.get_running_loop().time()
