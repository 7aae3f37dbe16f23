"""A server's view of the remote. It looks only when somebody asks, and all who ask share one look."""

import asyncio
import gc
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from runner.api.service.refusals import Refusal
from runner.api.service.snapshot import Snapshot
from runner.core.batch import Batcher
from runner.core.errors import InvalidSpecs, RunnerError
from runner.git.process import GitError
from runner.reconcile.alarm import Alarm
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.spec.catalog import Catalog
from runner.state import forgetting
from runner.state.branch import BRANCH, Untrusted

FRESH_SECONDS = 1
# Past this nothing is answered from it, since a token may have been revoked.
STALE_SECONDS = 5
PATIENCE_SECONDS = 60  # of one who asks; the look itself goes on
FORGE_SECONDS = 60  # a pull request can be closed with no ref moving
# A new site lets go of packs that git has replaced, and reads git's settings again.
SITE_SECONDS = 3600
LONG_AGO = float("-inf")
SIGNED_OUT = "gateway/signed-out"

_REASONS: dict[type[Exception], str] = {
    InvalidSpecs: "Settings is invalid, so nothing is served until that is corrected.",
    Untrusted: "The state branch is not as runners left it, so nothing is served until it is restored.",
}


class Mirror:
    def __init__(
        self, root: Path, log: Callable[[str], None], adopt: Callable[[Snapshot, bool], None]
    ) -> None:
        """It blocks for the first look.

        `adopt` hears of each new site before anybody else, and whether earlier trees are to be forgotten.
        """
        self._root, self._log, self._adopt = root, log, adopt
        self._looks: Batcher[None, Exception | None] = Batcher(
            lambda askers: [self._try_look()] * len(askers)
        )
        self._background: asyncio.Task[None] | None = None
        self._next_look = Alarm()
        self._waiters: dict[asyncio.Future[None], Snapshot] = {}
        self._fault: Exception | None = None
        self._written_at = self._failed_at = LONG_AGO
        self._seen_at = self._judged_at = self._opened_at = time.monotonic()
        self.latest = self._open()
        adopt(self.latest, False)

    async def now(self) -> Snapshot:
        """It has all that this server has written, and is at most a few seconds old."""
        age = time.monotonic() - self._seen_at
        if age > STALE_SECONDS or self._seen_at < self._written_at:
            return await self.afresh()
        if age > FRESH_SECONDS:
            self._look_in_background()
        return self.latest

    async def recent(self) -> Snapshot:
        """For a write, whose own push finds out what it has missed."""
        return self.latest if time.monotonic() - self._seen_at <= FRESH_SECONDS else await self.now()

    async def afresh(self) -> Snapshot:
        fault = self._fault
        # A remote that is down is not asked again for each request.
        if not fault or time.monotonic() - self._failed_at > FRESH_SECONDS:
            try:
                fault = await asyncio.wait_for(self._looks.submit(None), PATIENCE_SECONDS)
            except TimeoutError as silence:
                fault = silence
        if fault:
            reason = _REASONS.get(type(fault), "The repository cannot be read now.")
            raise Refusal("unavailable", reason, "Try again. The server's log says more.")
        for waiter, known in self._waiters.items():
            if known is not self.latest:
                waiter.cancel()
        return self.latest

    async def after(self, snapshot: Snapshot, seconds: float) -> Snapshot:
        """The next one as soon as there is one, or the same after that long."""
        if self.latest is snapshot:
            self._waiters[waiter := asyncio.get_running_loop().create_future()] = snapshot
            self._look_in_background()
            try:
                await asyncio.wait([waiter], timeout=seconds)
            finally:
                del self._waiters[waiter]
        return await self.now()

    def note_write(self) -> None:
        self._written_at = time.monotonic()
        self._next_look.within(0)

    def close(self) -> None:
        self.latest.observer.site.abandon()
        self.latest.observer.site.__exit__()

    def _look_in_background(self) -> None:
        if not self._background or self._background.done():
            self._background = asyncio.create_task(self._keep_looking())

    async def _keep_looking(self) -> None:
        """Once, and again for as long as anybody waits."""
        while True:
            with suppress(Refusal):  # whoever finds the view stale is told
                await self.afresh()
            self._next_look.within(FRESH_SECONDS)
            await self._next_look.rung()
            if not self._waiters:
                return

    def _try_look(self) -> Exception | None:
        """The log hears when a fault begins and when it ends."""
        started, earlier = time.monotonic(), self._fault
        try:
            self._look(started)
        except Exception as fault:
            if type(fault) is not type(earlier):
                advice = fault.suggestion if isinstance(fault, RunnerError) else repr(fault)
                self._log(f"error: {fault}\n  {advice}\n  The server goes on, and tries again.")
            if not isinstance(fault, GitError):  # which may be a hiccup
                self._seen_at = LONG_AGO
            self._fault, self._failed_at = fault, time.monotonic()
        else:
            if earlier:
                self._log("The repository can be read again.")
            self._fault, self._seen_at = None, started
        return self._fault

    def _look(self, now: float) -> None:
        observer, world = self.latest.observer, self.latest.world
        origin, link = observer.site.origin, observer.store.link
        # The cache of a purged state is emptied only once nobody has it open.
        must_empty = bool(origin.repository.when_unused)
        if self._fault or now - self._opened_at > (FORGE_SECONDS if must_empty else SITE_SECONDS):
            return self._open_again(now)
        tips = link.branches(BRANCH, world.branch)
        if (tips if link is origin else origin.branches(world.branch)).get(
            world.branch
        ) != world.specs.commit:
            return self._open_again(now)  # Settings may name another remote or other keys now
        if tips.get(BRANCH) != world.state.commit or (world.pulls and now - self._judged_at > FORGE_SECONDS):
            seen = _snapshot(observer, self.latest)
            if seen.world.specs.commit != world.specs.commit or _is_purged(self.latest, seen):
                return self._open_again(now)
            self.latest, self._judged_at = seen, now
        return None

    def _open_again(self, now: float) -> None:
        """A request in flight can go on with a site that is closed."""
        old, new = self.latest, self._open()
        if must_empty := bool(new.observer.site.origin.repository.when_unused):
            self._seen_at = LONG_AGO
            old.observer.site.__exit__()
            new.observer.site.__exit__()
            new = self._open()
        is_lost = new.observer.site.origin.repository.find(old.world.state.commit) is None
        self._adopt(new, must_empty or is_lost or _is_purged(old, new))
        self.latest, self._opened_at, self._judged_at = new, now, now
        old.observer.site.__exit__()
        gc.collect()  # such a request starts git again, and that ends only with the site's last reference

    def _open(self) -> Snapshot:
        observer = Observer(Site(self._root))
        try:
            return _snapshot(observer)
        except BaseException:
            observer.site.__exit__()
            raise


def _snapshot(observer: Observer, earlier: Snapshot | None = None) -> Snapshot:
    world = observer.observe()
    _require_settings(world.catalog)
    world.state.walk(SIGNED_OUT)  # the tree keeps it, so no request waits for git
    return Snapshot(observer, world, earlier)


def _require_settings(catalog: Catalog) -> None:
    """Its defaults would name another state, and believe one that is not signed."""
    is_sound = any(ref.kind == "Settings" and ref not in catalog.stalled for ref in catalog.documents)
    if catalog.halted and not is_sound:
        raise InvalidSpecs("\n".join(map(str, catalog.problems)), "Correct the specs.")


def _is_purged(old: Snapshot, new: Snapshot) -> bool:
    return forgetting.names(new.world.state) != forgetting.names(old.world.state)
