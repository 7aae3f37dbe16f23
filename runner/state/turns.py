"""Writers that race take turns.

A loser must read the new tip before it tries again, so it never beats a writer that keeps pushing. It
therefore leaves a ticket, a hidden ref, and the others let it go first. The swap alone keeps the state right.
"""

import math
import re
import time
from collections.abc import Mapping

from runner.core import clock
from runner.core.ids import nonce
from runner.git.link import Link, Update
from runner.git.repository import Commit
from runner.state import marks
from runner.state.branch import BRANCH

WAITING = "refs/runner/waiting/"
# A ticket costs a push, and most races are over before this.
PATIENCE_SECONDS, PATIENCE_RACES = 2, 3
POLL_SECONDS, SLOWEST_POLL_SECONDS = 0.1, 1  # for each writer that is ahead
LONGEST_TURN_SECONDS = 30
# A writer that always wins reads nothing, so it looks for tickets after this much.
BLIND_PUSHES, BLIND_SECONDS = 8, 2

# The number of the commit that its writer had read, and the seconds that it asks for.
_TICKET = re.compile(rf"{WAITING}\d{{18}}-(\d\d)-\w+")


class Streak:
    """The pushes that have landed since a writer last looked for tickets."""

    def __init__(self) -> None:
        self.pushes, self._since = 0, time.monotonic()

    def keeps_others_waiting(self, link: Link) -> bool:
        if self.pushes < BLIND_PUSHES or time.monotonic() < self._since + BLIND_SECONDS:
            return False
        self.pushes, self._since = 0, time.monotonic()
        return bool(link.refs(f"{WAITING}*").tips)


class Place:
    """In the queue, for one push."""

    def __init__(self, link: Link) -> None:
        self.races_lost = 0
        self._link, self._since = link, time.monotonic()
        self._ticket: str | None = None
        self._standing: dict[str, str] = {}  # the ticket and its commit, until it is spent
        self._lapsed: set[str] = set()
        self._wakes_at = math.inf
        self._first_seen: dict[tuple[str, str], float] = {}  # by the first ticket and the tip

    def seconds_to_wait(self, tips: Mapping[str, str]) -> float:
        """Before the refs are read again. 0 if it may push."""
        now, tickets = time.monotonic(), sorted(filter(_TICKET.fullmatch, tips.keys() - self._lapsed))
        ahead = [each for each in tickets if not self._ticket or each < self._ticket]
        is_kept_back = ahead or self.races_lost >= PATIENCE_RACES
        is_due = is_kept_back and not self._ticket and now > self._since + PATIENCE_SECONDS
        # A ticket is gone if another took this writer for dead.
        if is_due or self._standing.keys() - tips.keys():
            self._take_ticket(tips[BRANCH], (now - self._since) / max(1, self.races_lost))
            return POLL_SECONDS
        if ahead and now > self._first_seen.setdefault((ahead[0], tips[BRANCH]), now) + _seconds_of(ahead[0]):
            self._lapsed.add(ahead.pop(0))
        # As long as a read took, so that those who wait leave a slow remote to the one whose turn it is.
        seconds = len(ahead) * min(max(POLL_SECONDS, now - self._wakes_at), SLOWEST_POLL_SECONDS)
        self._wakes_at = now + seconds
        return seconds

    @property
    def spent(self) -> list[str]:
        """The tickets that its push removes."""
        return [*self._standing, *self._lapsed]

    def leave(self, tips: Mapping[str, str]) -> None:
        """Where it made no push after all, nobody should wait for one."""
        if left := {ref: Update(commit, None) for ref, commit in self._standing.items() if ref in tips}:
            self._link.push(left, atomic=False)

    def _take_ticket(self, tip: str, race_seconds: float) -> None:
        repository, seconds = (
            self._link.repository,
            min(1 + math.ceil(2 * race_seconds), LONGEST_TURN_SECONDS),
        )
        self._ticket = f"{WAITING}{marks.mark_of(repository, tip).number:018}-{seconds:02}-{nonce()}"
        [commit] = repository.commit([Commit(None, {}, "Wait for a turn", clock.now())])
        failed = self._link.push({self._ticket: Update(None, commit)}, atomic=False)
        self._standing = {} if failed else {self._ticket: commit}


def _seconds_of(ticket: str) -> int:
    return min(int(ticket.split("-")[1]), LONGEST_TURN_SECONDS)
