"""The folders that one process works in."""

import itertools
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from runner.core.ids import nonce
from runner.core.locks import lock
from runner.workspace import disk

# Removing a large folder can take longer than all the work in it, so that goes on after the runner ends.
TIDYING_SECONDS = 1
MAX_SET_ASIDE = 8
AMPLE_BYTES = 20 * 2**30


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
        self._numbers = itertools.count()
        self._removals: list[subprocess.Popen[bytes]] = []
        self._set_aside: list[Path] = []
        if self.path.exists():
            self._throw_away()
        self.path.mkdir()

    def take(self) -> Path:
        return self.path / f"{next(self._numbers):06}"

    def discard(self, *folders: Path) -> None:
        unfinished = [removal for removal in self._removals if removal.poll() is None]
        self._removals = [*unfinished, disk.start_removing(*folders)]

    def take_out(self, folder: Path) -> None:
        """It is gone from its place at once, and from the disk soon."""
        try:
            self.discard(folder.rename(self.take()))
        except OSError:
            disk.remove(folder)

    def set_aside(self, folder: Path) -> None:
        """Removing a large folder slows the work that follows, so it waits while there is room."""
        self._set_aside.append(folder)
        if len(self._set_aside) > MAX_SET_ASIDE or shutil.disk_usage(self.path).free < AMPLE_BYTES:
            self.discard(*self._set_aside)
            self._set_aside = []

    def close(self) -> None:
        with self._lock, suppress(FileNotFoundError, subprocess.TimeoutExpired):
            self._throw_away()
            deadline = time.monotonic() + (0 if self._set_aside else TIDYING_SECONDS)
            for removal in self._removals:
                removal.wait(deadline - time.monotonic())

    def _throw_away(self) -> None:
        """Also whatever an earlier removal left."""
        self.path.rename(self.path.with_name(f"trash-{nonce()}"))
        self.discard(*self.path.parent.glob("trash-*"))
