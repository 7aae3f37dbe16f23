"""The folders that one process works in."""

import heapq
import itertools
from pathlib import Path

from runner.core.locks import lock
from runner.workspace import disk


class Scratch:
    """Paths are reused, since what set-up installs often works only at the path where it was made."""

    def __init__(self, cache: Path) -> None:
        for number in itertools.count():
            try:
                self._lock = lock(cache / f"scratch/{number}.lock", wait=False)
            except BlockingIOError:
                continue
            break
        self.path = (cache / f"scratch/{number}").resolve()
        disk.remove(self.path)
        self.path.mkdir()
        self._numbers = itertools.count()
        self._free: list[int] = []

    def take(self) -> Path:
        return self.path / str(heapq.heappop(self._free) if self._free else next(self._numbers))

    def give_back(self, folder: Path) -> None:
        heapq.heappush(self._free, int(folder.name))

    def close(self) -> None:
        disk.remove(self.path)
        self._lock.close()
