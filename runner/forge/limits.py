"""Keeps within a forge's rate limits."""

import threading
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING

from runner.forge.transport import message_of

if TYPE_CHECKING:
    from httpx2 import Response

UNTOLD_WAIT = 60  # what GitHub asks for when it names no time
LONGEST_BAN = 86400


def wait_asked(answer: "Response") -> float | None:
    """The seconds until a rate limit ends, by the forge's own clock. None if this answer is no rate limit."""
    headers = answer.headers
    spent = "0" in (headers.get("x-ratelimit-remaining"), headers.get("ratelimit-remaining"))
    told = spent or "retry-after" in headers
    if answer.status_code != 429 and not (
        answer.status_code == 403 and (told or "rate limit" in message_of(answer).lower())
    ):
        return None
    seconds: float = UNTOLD_WAIT
    with suppress(ValueError, KeyError):
        now = _moment(headers["date"]) if "date" in headers else time.time()
        if after := headers.get("retry-after"):
            seconds = int(after) if after.isdigit() else _moment(after) - now
        elif spent:
            seconds = int(headers.get("x-ratelimit-reset") or headers["ratelimit-reset"]) - now
    return min(max(seconds, 1), LONGEST_BAN)


def _moment(text: str) -> float:
    return parsedate_to_datetime(text).timestamp()


class Pace:
    """Lets a few writes through at once, and then one a second: GitHub allows 80 a minute."""

    BURST = 10

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._paid_until = 0.0

    def delay(self) -> float:
        """Takes a turn, and gives the seconds until it comes."""
        with self._lock:
            now = time.monotonic()
            self._paid_until = max(self._paid_until, now) + 1
            return max(0, self._paid_until - self.BURST - now)
