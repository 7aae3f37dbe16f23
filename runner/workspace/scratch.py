"""The folders that one process works in."""

import itertools
from pathlib import Path

from runner.core.locks import lock
from runner.workspace import disk


class Scratch:
    """Their paths are all of one length, so that set-up's products can be moved from one to another."""

    def __init__(self, cache: Path) -> None:
        for number in itertools.count():
            try:
                self._lock = lock(cache / f"scratch/{number:03}.lock", wait=False)
            except BlockingIOError:
                continue
            break
        self.path = (cache / f"scratch/{number:03}").resolve()
        disk.remove(self.path)
        self.path.mkdir()
        self._numbers = itertools.count()

    def take(self) -> Path:
        return self.path / f"{next(self._numbers):06}"

    def close(self) -> None:
        disk.remove(self.path)
        self._lock.close()
