"""Keeps pushes to a rate, after a burst.

Each commit says until when the pushes so far have used the rate up, so all writers share one burst.
"""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass

from runner.core import clock

BURST = 30  # a mission with a few effects takes about ten
_STEP_SECONDS = 0.1
_TRAILER = re.compile(rb"\n\nSpaced-Until: (\d{1,12}\.\d)\n\nState-Commit: \d+\n\Z")


@dataclass
class Spacing:
    interval: float = 0  # in seconds; 0 where there is no rate
    patience: float = 0  # the longest that a push waits. A person's counts, and does not wait.
    notice: Callable[[str], None] = lambda text: None
    has_burst: bool = True

    def noted(self, message: str, parent: bytes) -> str:
        """The message for the commit that follows that one."""
        until = _now() + min(self._seconds_used(parent) + self.interval, BURST * self.interval)
        return f"{message}\n\nSpaced-Until: {until:.1f}"

    def seconds_to_wait(self, tip: bytes) -> float:
        """Until the clock's next beat, which is the same for all writers, so that a relay needs one push."""
        has_room = self.has_burst and self._seconds_used(tip) <= (BURST - 1) * self.interval
        return 0 if has_room else -_now() % self.interval

    async def wait(self, tip: bytes) -> None:
        if seconds := self.seconds_to_wait(tip):
            self.notice(
                f"Pushes now go every {clock.format_duration(self.interval)}, to spare the remote. "
                "`pushesPerMinute` in Settings changes that."
            )
        elapsed = clock.stopwatch()
        # In steps, since a pass that stops loses its patience.
        while (left := min(seconds, self.patience) - elapsed() / 1000) > 0:
            await asyncio.sleep(min(left, _STEP_SECONDS))

    def _seconds_used(self, commit: bytes) -> float:
        found = _TRAILER.search(commit)
        return max(0, float(found[1]) - _now()) if found else 0


def _now() -> float:
    return clock.now().timestamp()
