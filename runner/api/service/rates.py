"""How often each caller has done something, in the minute that began with its first time."""

import math
import time
from dataclasses import dataclass

from runner.api.service.refusals import Refusal

MINUTE = 60


@dataclass(slots=True)
class _Window:
    ends: float
    count: int = 0


class Rate:
    def __init__(self, what: str, setting: str) -> None:
        self._what, self._setting = what, setting
        self._windows: dict[str, _Window] = {}
        self._swept_at = time.monotonic()

    def count(self, who: str, most: int) -> None:
        """Refuses the one that would be too many."""
        now, window = time.monotonic(), self._windows.get(who)
        if not window or window.ends <= now:
            if now - self._swept_at > MINUTE:
                self._windows = {name: each for name, each in self._windows.items() if each.ends > now}
                self._swept_at = now
            window = self._windows[who] = _Window(now + MINUTE)
        if window.count >= most:
            seconds = math.ceil(window.ends - now)
            advice = f"Wait {seconds} s, or raise `gateway.limits.{self._setting}` in Settings."
            raise Refusal("rate_limited", f"The limit is {most:,} {self._what} a minute.", advice, seconds)
        window.count += 1

    def take_back(self, who: str) -> None:
        if (window := self._windows.get(who)) and window.count:
            window.count -= 1
