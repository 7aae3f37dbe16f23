"""All that Temporal gets to see: ids, times and fixed words. Running workflows store these fields."""

from dataclasses import dataclass
from typing import Literal

Setback = Literal[
    "left",  # the worker lacks something, such as a secret
    "fault",  # it could not work
    "unseen",  # it does not find the run due
    "quiet",  # it had a turn, which brought the run no further
]


@dataclass(frozen=True)
class Ticket:
    run: str
    queue: str
    id: str  # tells this handing-out from earlier ones
    rank: int  # by its mission's priority; 1 goes first
    has_begun: bool
    due_at: int | None = None  # how many events the run had when it was found due
    delay: float = 0
    waived: str | None = None  # the end of a back-off that `--now` cuts short
    is_orphan: bool = False  # a worker fell silent with it

    @property
    def priority(self) -> int:
        """A run that has begun must not go to the end of a long queue after each wait."""
        return max(1, self.rank - self.has_begun)


@dataclass(frozen=True)
class Report:
    """With neither `again_in` nor a setback, nothing is left to do until the run is handed out again."""

    again_in: float | None = None  # seconds, since a worker's clock is not Temporal's
    setback: Setback | None = None
    is_held: bool = False
    worker: str = ""


@dataclass(frozen=True)
class Standing:
    """A workflow's setbacks in a row, since it was given that ticket."""

    ticket: str
    tries: int
    last: Report
