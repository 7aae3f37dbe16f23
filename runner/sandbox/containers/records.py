"""What this machine knows of a repository's containers: a folder for each, in the cache.

Its runner holds the folder's lock. All else follows from that and the timeline, so no engine is asked.
"""

import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import orjson

from runner.core.ids import digest, nonce
from runner.core.locks import is_abandoned, lock
from runner.sandbox.launcher.timeline import PRESERVE, TIMELINE, note
from runner.sandbox.layout import FOLDER

PREFIX = "runner-"  # of a container's name, before its id
SPARE_SECONDS = 60  # past its time limit, after which a container counts as stuck
KEPT, KEPT_SECONDS = 100, 7 * 86400  # of those that have ended and are not preserved

State = Literal["running", "stuck", "leaked", "succeeded", "failed", "stopped"]
ALERTS = {
    "stuck": "{id} should have ended, and its runner does not end it. `runner sandboxes stop {id}` does.",
    "leaked": "{id} has lost its runner. The next pass here ends it, as does `runner sandboxes reclaim`.",
}


@dataclass(frozen=True)
class Record:
    folder: Path
    timeline: list[dict[str, Any]]
    is_held: bool

    @classmethod
    def read(cls, folder: Path) -> "Record":
        is_held = not is_abandoned(folder / "lock")  # first, since a runner lets go after its last line
        timeline = []
        with suppress(OSError):
            for line in (folder / TIMELINE).read_bytes().splitlines():
                with suppress(ValueError):  # a restart can garble the last
                    timeline.append(orjson.loads(line))
        # And again, since a new one's lock exists a moment before it is taken.
        return cls(folder, timeline, is_held or not is_abandoned(folder / "lock"))

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def container(self) -> str:
        return PREFIX + self.id

    @property
    def created(self) -> dict[str, Any]:
        return self.last("created")

    @property
    def is_preserved(self) -> bool:
        return (self.folder / PRESERVE).exists()

    @property
    def has_container(self) -> bool:
        return not self.last("removed", "reclaimed")

    @property
    def state(self) -> State:
        if not self.last("removed", "reclaimed", "kept"):
            if not self.is_held:
                return "leaked"
            return "stuck" if time.time() > self._due + SPARE_SECONDS else "running"
        if ended := self.last("ended"):
            state: State = ended["state"]
            return state
        return "running" if self.is_held and not self.last("reclaimed", "stopping") else "stopped"

    @property
    def is_over(self) -> bool:
        return self.state not in ("running", "stuck", "leaked")

    @property
    def alert(self) -> str | None:
        return ALERTS.get(self.state, "").format(id=self.id) or None

    @property
    def untold(self) -> list[str]:
        """The troubles in its timeline that are still to be announced."""
        return [each for each in ALERTS if self.last(each) and not (self.folder / f"told-{each}").exists()]

    def mark_told(self, trouble: str) -> None:
        (self.folder / f"told-{trouble}").touch()

    def last(self, *events: str) -> dict[str, Any]:
        return next((each for each in reversed(self.timeline) if each["event"] in events), {})

    def note(self, event: str, **details: object) -> None:
        note(str(self.folder), event, **details)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def _due(self) -> float:
        limit = self.created["time"] + (self.created["timeout"] or float("inf"))
        return float(min(limit, self.last("stopping").get("time", limit)))


@dataclass(frozen=True)
class Records:
    cache: Path  # the repository's

    @property
    def label(self) -> str:
        """Of the containers whose records lie here. No other is ever touched."""
        return f"runner.cache={digest(str(self.cache))[-16:]}"

    def folder(self, id: str) -> Path:
        return self.cache / FOLDER / id

    def find(self, id: str) -> Record | None:
        is_listed = id in (each.name for each in (self.cache / FOLDER).glob("*"))  # so it is no path
        return record if is_listed and (record := Record.read(self.folder(id))).created else None

    def all(self) -> list[Record]:
        """The newest first."""
        found = filter(lambda each: each.created, map(Record.read, (self.cache / FOLDER).glob("*")))
        return sorted(found, key=lambda record: -record.created["time"])

    def has_new_trouble(self) -> bool:
        """Whether one is stuck or leaked, and no pass has seen that."""
        return any(each.state in ALERTS and not each.last(each.state) for each in self.all())

    @contextmanager
    def new(self, run: str | None, facts: Mapping[str, object]) -> Iterator[Record]:
        folder = self.folder(f"{(run or 'trial')[:100]}-{nonce()[:8]}")
        with lock(folder / "lock"):
            folder.chmod(0o700)
            note(str(folder), "created", **facts)
            yield Record.read(folder)

    def prune(self, found: Iterable[Record]) -> None:
        """Takes what `all` gave."""
        over = [each for each in found if each.is_over and not (each.is_held or each.has_container)]
        for rank, record in enumerate(each for each in over if not (each.is_preserved or each.untold)):
            if rank >= KEPT or record.timeline[-1]["time"] < time.time() - KEPT_SECONDS:
                record.discard()
