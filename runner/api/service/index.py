"""The summary of every run, in memory. After the first time, only what differs is read."""

import threading

from runner.git.tree import Tree
from runner.history import journals
from runner.run.summary import Summary, read_summaries


class Index:
    def __init__(self) -> None:
        self._state: Tree | None = None
        self._runs: dict[str, Summary] = {}
        self._newest_first: list[Summary] = []
        self._busy = threading.Lock()

    def at(self, state: Tree) -> list[Summary]:
        """Newest first. It may block."""
        with self._busy:
            if not self._state or self._state.commit != state.commit:
                changed = [each.run for each in journals.differences(self._state, state)]
                found = read_summaries(state, changed)
                for run in changed:
                    self._runs.pop(run, None)
                self._runs |= found
                self._state, self._newest_first = state, sorted(self._runs.values(), key=place, reverse=True)
            return self._newest_first


def place(run: Summary) -> str:
    """It never changes, so a page's cursor can be one."""
    return f"{run.started_at} {run.run}"
