"""What a server keeps in memory of the runs. All of it can be made again from the state."""

import asyncio
import threading
from contextlib import suppress

from runner.api.service.feed import Feed
from runner.api.service.kept import Kept
from runner.api.service.listing import Listing, apart, listing_of, readable
from runner.api.service.mirror import Mirror
from runner.api.service.readings import Readings
from runner.api.service.snapshot import Snapshot
from runner.core.batch import Batcher
from runner.core.errors import RunnerError
from runner.run.summary import Summary

DETAIL_BYTES, PAGE_BYTES = 32 * 2**20, 16 * 2**20


class Index:
    def __init__(self) -> None:
        self.feed = Feed()
        self.details: Readings[bytes] = Readings(DETAIL_BYTES, len)
        self.pages: Kept[bytes] = Kept(PAGE_BYTES, len)  # and their rows
        self._listing: Listing | None = None
        self._updates: Batcher[Mirror, Listing] = Batcher(lambda asks: [self.latest(asks[0])] * len(asks))
        self._busy = threading.Lock()
        self._first: asyncio.Task[None] | None = None

    async def now(self, mirror: Mirror) -> Listing:
        snapshot = await mirror.now()
        if self._listing and self._listing.snapshot is snapshot:
            return self._listing
        return await self._updates.submit(mirror)

    async def summary(self, mirror: Mirror, snapshot: Snapshot, run: str) -> Summary | None:
        """Of exactly that snapshot. It does not wait for the first reading of all."""
        if run in snapshot.world.active:
            return snapshot.world.active[run]
        if not self._listing:
            self.prepare(mirror)
        else:
            listing = self._listing if self._listing.snapshot is snapshot else await self.now(mirror)
            if listing.snapshot is snapshot:
                return listing.runs.get(run)
        return (await asyncio.to_thread(readable, apart(snapshot.world.state), [run])).get(run)

    def prepare(self, mirror: Mirror) -> None:
        """Begins to read all runs, before anybody asks for a list."""
        self._first = self._first or asyncio.create_task(self._prepare(mirror))

    async def _prepare(self, mirror: Mirror) -> None:
        with suppress(RunnerError, OSError):  # whoever needs it is told
            await self.now(mirror)
        self._first = None

    def latest(self, mirror: Mirror) -> Listing:
        """It may block."""
        with self._busy:
            if not self._listing or self._listing.snapshot is not mirror.latest:
                self._listing = listing_of(mirror.latest, self._listing)
            return self._listing
