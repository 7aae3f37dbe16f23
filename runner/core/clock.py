"""The one source of wall-clock time, and how times and durations are written."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = r"(\d+(?:\.\d+)?) ?(ms|[smhd]) ?"


def now() -> datetime:
    return datetime.now(UTC)


def stamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def later(seconds: float, than: str | None = None) -> str:
    """A stamp that many seconds after another, or after now."""
    return stamp((datetime.fromisoformat(than) if than else now()) + timedelta(seconds=seconds))


def seconds_between(start: str, end: str) -> float:
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()


def today() -> str:
    return now().date().isoformat()


def parse_duration(text: str) -> float:
    """Seconds in a duration such as `90s` or `1h30m`."""
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        raise ValueError(f"{text!r} is not a duration; write a number and a unit, such as 90s, 5m or 1h30m")
    return sum(float(count) * _UNIT_SECONDS[unit] for count, unit in re.findall(_DURATION_PART, text))


def format_duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f}{unit}"
    return f"{seconds:.3g}s"


def stopwatch() -> Callable[[], int]:
    """Gives a function that tells the milliseconds since this call."""
    started = time.monotonic()
    return lambda: round((time.monotonic() - started) * 1000)
