"""This process as a holder of leases, and the journals that it keeps on local disk between pushes."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import orjson

from runner.core.ids import nonce
from runner.core.locks import is_abandoned, is_original, lock, sign
from runner.core.secrets import Redactor
from runner.models.limits import Limiter
from runner.run.events import EffectSettled, Event
from runner.run.segments import Stored
from runner.run.spending import Books
from runner.run.state import RunState
from runner.run.summary import Summary
from runner.state.store import Store
from runner.workspace import disk
from runner.workspace.sources import Sources

Listener = Callable[[RunState, Event], None]
Witness = Callable[[list[Event]], None]  # is told the events of each push that has landed


@dataclass(frozen=True)
class LiveJournals:
    """One folder for each process on this machine that holds runs, or died holding them."""

    cache: Path

    def folder(self, holder: str) -> Path:
        return self.cache / "live" / holder

    def file(self, holder: str, run: str) -> Path:
        return self.folder(holder) / f"{run}.jsonl"

    def lines(self, holder: str, run: str) -> list[bytes]:
        """A line that a crash cut short is left out."""
        try:
            content = self.file(holder, run).read_bytes()
        except FileNotFoundError:
            return []
        return content[: content.rfind(b"\n") + 1].splitlines(keepends=True)

    def receipts(self, holder: str, run: str) -> list[EffectSettled]:
        lines = (line for line in self.lines(holder, run) if b'"type":"effect_settled"' in line)
        with suppress(ValueError):  # a restart can garble the file
            return [
                EffectSettled(**line["data"])
                for line in map(orjson.loads, lines)
                if line["type"] == "effect_settled"
            ]
        return []

    def gone(self) -> set[str]:
        return {path.parent.name for path in self.cache.glob("live/*/lock") if is_abandoned(path)}

    def dead(self) -> set[str]:
        """Those that are gone and whose journals are whole.

        A restart can lose the last writes, and a copied cache shows nothing about a process elsewhere.
        """
        return {holder for holder in self.gone() if is_original(self.folder(holder) / "lock")}

    def forget(self, holders: Collection[str]) -> None:
        for holder in holders:
            disk.remove(self.folder(holder))


@dataclass(frozen=True)
class Shift:
    """How long a pass may last."""

    seconds: float
    ends_at: str


@dataclass
class Holder:
    store: Store
    sources: Sources
    live: LiveJournals
    redactor: Redactor
    lease_seconds: float
    listen: Listener
    derive: Callable[[RunState, Summary, bool], Mapping[str, bytes | None]]  # more files for each push
    look: Callable[[], Awaitable[None]]  # returns once the runs have followed the newest specs and state
    books: Books
    shift: Shift | None = None
    glance: Callable[[], Awaitable[None]] | None = None  # looks too, but only as often as that is cheap
    witness: Callable[[Stored], Witness] | None = None  # for a run that is taken in hand
    announce: Callable[[RunState, list[Event]], Mapping[str, bytes]] | None = None  # files for new events
    limiter: Limiter | None = field(default_factory=Limiter)  # None where the models are stand-ins
    askers: dict[str, str] = field(
        default_factory=dict
    )  # runs in hand, by the account that they ask to raise
    id: str = field(default_factory=nonce)

    def __post_init__(self) -> None:
        # The lock gets its name only once it is held, or another process could take this one for dead.
        draft = self.live.folder(self.id) / "starting"
        self._alive = lock(draft)
        sign(self._alive)
        draft.rename(draft.with_name("lock"))

    def close(self) -> None:
        if not any(self.live.folder(self.id).glob("*.jsonl")):
            self.live.forget([self.id])
        self._alive.close()
