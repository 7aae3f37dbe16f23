"""What the user's checkout has fetched of the state branch."""

from functools import cached_property
from pathlib import Path

from runner.git.checkout import Checkout

TRACKING = "refs/remotes/origin/runner/state"


class Clone:
    def __init__(self, checkout: Checkout, *, tracks_state: bool) -> None:
        self._checkout = checkout
        self._tracks_state = tracks_state

    @cached_property
    def objects(self) -> Path:
        return self._checkout.root / self._checkout.git.text("rev-parse", "--git-path", "objects")

    @cached_property
    def state(self) -> tuple[str, bytes] | None:
        """The tip's id and message."""
        if not self._tracks_state:
            return None
        listed = self._checkout.git.attempt("for-each-ref", "--format=%(objectname) %(contents)", TRACKING)
        commit, _, message = listed.stdout.removesuffix(b"\n").partition(b" ")
        return (commit.decode(), message) if commit else None
