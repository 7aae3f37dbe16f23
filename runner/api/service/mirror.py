"""A server's view of the remote. It looks only when somebody asks, and all who ask share one look."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from runner.api.service.snapshot import Snapshot
from runner.core.batch import Batcher
from runner.core.errors import RunnerError
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.state import forgetting
from runner.state.branch import BRANCH

FRESH_SECONDS = 1
# Past this nothing is answered from it, since a token may have been revoked.
STALE_SECONDS = 5
FORGE_SECONDS = 60  # a pull request can be closed with no ref moving
RETIREMENT_SECONDS = 600


class Mirror:
    def __init__(self, root: Path) -> None:
        """It blocks for the first look."""
        self._root = root
        self._retired: list[tuple[float, Site]] = []
        self._looks: Batcher[None, Snapshot] = Batcher(lambda askers: [self._look()] * len(askers))
        self._background: asyncio.Task[None] | None = None
        self._seen_at = self._judged_at = self._written_at = time.monotonic()
        self.latest = self._open()

    async def now(self) -> Snapshot:
        """It has all that this server has written, and is at most a few seconds old."""
        age = time.monotonic() - self._seen_at
        if age > STALE_SECONDS or self._seen_at < self._written_at:
            return await self.afresh()
        if age > FRESH_SECONDS and not (self._background and not self._background.done()):
            self._background = asyncio.create_task(self._look_quietly())
        return self.latest

    async def recent(self) -> Snapshot:
        """For a write, whose own push finds out what it has missed."""
        return self.latest if time.monotonic() - self._seen_at <= FRESH_SECONDS else await self.now()

    async def afresh(self) -> Snapshot:
        return await self._looks.submit(None)

    def note_write(self) -> None:
        self._written_at = time.monotonic()

    def close(self) -> None:
        for site in (self.latest.observer.site, *(site for _, site in self._retired)):
            site.abandon()
            site.__exit__()

    async def _look_quietly(self) -> None:
        with suppress(RunnerError, OSError):  # whoever finds the view stale is told
            await self.afresh()

    def _open(self) -> Snapshot:
        observer = Observer(Site(self._root))
        try:
            return Snapshot(observer, observer.observe())
        except BaseException:
            observer.site.__exit__()
            raise

    def _look(self) -> Snapshot:
        started, observer, world = time.monotonic(), self.latest.observer, self.latest.world
        origin, link = observer.site.origin, observer.store.link
        tips = link.branches(BRANCH, world.branch)
        specs = (tips if link is origin else origin.branches(world.branch)).get(world.branch)
        is_due = bool(world.pulls) and started - self._judged_at > FORGE_SECONDS
        if specs == world.specs.commit and (is_due or tips.get(BRANCH) != world.state.commit):
            self.latest, self._judged_at = Snapshot(observer, observer.observe()), started
        is_purged = forgetting.names(self.latest.world.state) != forgetting.names(world.state)
        if specs != self.latest.world.specs.commit or is_purged:
            # Settings may name another remote or other keys now. Requests in flight keep the old site.
            self.latest = self._open()
            self._retired.append((started, observer.site))
        while self._retired and started - self._retired[0][0] > RETIREMENT_SECONDS:
            self._retired.pop(0)[1].__exit__()
        self._seen_at = started
        return self.latest
