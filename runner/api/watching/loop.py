"""Makes a pass, rests until there is a reason for another, and so on."""

import asyncio
import os
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import timedelta

from runner.api.reconciling import (
    FORGE_NEWS,
    STOPPING,
    engine_of,
    free_memory,
    prepare,
    shift_of,
    stop_on_signals,
)
from runner.api.watching.files import Files, Kind
from runner.api.watching.front import Front
from runner.api.watching.resting import Rest, Timer, rest_after
from runner.api.watching.saving import Saves
from runner.api.watching.tips import Lookout
from runner.core import clock, readiness
from runner.core.errors import InvalidSpecs, RunnerError
from runner.core.tasks import task_group
from runner.git.checkout import Checkout
from runner.git.process import GitError
from runner.reconcile.alarm import Alarm
from runner.reconcile.observer import Observer
from runner.reconcile.reconciler import Reconciler
from runner.reconcile.site import Site
from runner.reconcile.teams import require_teams
from runner.reconcile.world import World

NAP_SECONDS = 1
LONGEST_BACK_OFF_SECONDS = 120


class Watch:
    def __init__(
        self,
        checkout: Checkout,
        front: Front,
        *,
        poll_seconds: float,
        max_seconds: float | None = None,
        retry_now: bool = False,
        is_supervised: bool = False,
        engine: str = "local",
        teams: Collection[str] = (),
    ) -> None:
        self._is_supervised, self._engine, self._teams = is_supervised, engine_of(engine), teams
        self._root, self._front, self._poll_seconds = checkout.root, front, poll_seconds
        self._max_seconds, self._shift, self._retry_now = max_seconds, shift_of(max_seconds), retry_now
        self._stopped, self._next_poll = asyncio.Event(), Alarm()
        self._files, self._saves = Files(checkout, self._stopped, front.notice), Saves(checkout, front)
        self._site: Site | None = None
        self._reconciler: Reconciler | None = None
        self._has_begun = self._is_due = False
        self._back_off = 0.0

    async def run(self) -> None:
        """Until a signal comes, or the time is up."""
        stop_on_signals(self._stop)
        if self._is_supervised:
            self._heed_server()
        async with task_group() as self._tasks:
            self._tasks.create_task(self._files.listen(self._hear))
            chores = [self._tasks.create_task(each) for each in (self._saves.follow(), self._keep_time())]
            try:
                while not self._stopped.is_set():
                    await self._rest(await self._try_pass())
            finally:
                self._stopped.set()  # cancelling would not end the thread that waits for files
            for chore in chores:
                chore.cancel()

    def _stop(self) -> None:
        if self._reconciler:
            self._front.notice(STOPPING)
            self._reconciler.leave()
        elif self._site:
            self._site.abandon()
        self._stopped.set()

    def _heed_server(self) -> None:
        """Any input asks for a pass, and its end means that the server is gone. No command inherits it."""
        loop, leash = asyncio.get_running_loop(), os.dup(0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

        def read() -> None:
            if news := os.read(leash, 2**16):
                if FORGE_NEWS in news and self._reconciler:
                    self._reconciler.ask_forge_soon()
                self._is_due = True
                self._next_poll.within(0)
            else:
                loop.remove_reader(leash)
                self._stop()

        loop.add_reader(leash, read)

    async def _keep_time(self) -> None:
        """Whichever clock gets there first: one stops during sleep, and the other can be set back."""
        if self._max_seconds is not None:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._max_seconds):
                    while self._shift and clock.later(0) < self._shift.ends_at:
                        await asyncio.sleep(NAP_SECONDS)
            self._stop()

    def _hear(self, kind: Kind) -> None:
        if kind == "specs":
            self._saves.suspected.set()
        else:
            self._is_due |= kind == "config"
            self._next_poll.within(0)

    async def _try_pass(self) -> Rest | None:
        self._is_due = False
        try:
            # A new site each time, so that git's settings and the specs' are read afresh.
            with Site(self._root) as self._site:
                return await self._pass(Observer(self._site))
        except (RunnerError, OSError) as error:
            if not (self._has_begun or isinstance(error, GitError | InvalidSpecs)):
                raise
            if not self._has_begun:
                readiness.complain(str(error))
            if self._reconciler or not self._stopped.is_set():
                self._front.failed(error if isinstance(error, RunnerError) else RunnerError(str(error)))
            return None
        finally:
            self._site = self._reconciler = None

    async def _pass(self, observer: Observer) -> Rest | None:
        started = clock.now()
        with self._front.passing() as progress:
            world = await prepare(observer, progress)
            if self._stopped.is_set():
                return None
            if not self._has_begun:
                require_teams(world.catalog, self._teams)
                readiness.announce()
            self._has_begun = True
            self._reconciler = reconciler = self._engine(
                observer,
                world,
                progress,
                retry_now=self._retry_now,
                shift=self._shift,
                is_watching=True,
                is_followed=self._is_supervised,
                teams=self._teams,
            )
            polling = self._tasks.create_task(self._poll_during(reconciler, observer, world))
            try:
                outcome = await reconciler.converge()
            finally:
                polling.cancel()
        self._retry_now = False
        self._front.passed(outcome)
        if self._stopped.is_set():
            return None
        rest = await asyncio.to_thread(rest_after, observer, world, outcome, started)
        self._front.resting(outcome.world, rest)
        return rest

    async def _poll_during(self, reconciler: Reconciler, observer: Observer, world: World) -> None:
        lookout, specs = Lookout(observer.site.origin, observer.store.link, world.branch), world.specs.commit
        while True:
            await self._poll_time()
            with suppress(RunnerError, OSError):  # the pass finds that out, and says so
                tips = await lookout.tips()
                if tips != (specs, observer.store.tip) or reconciler.is_overdue:
                    reconciler.look_soon()
                specs = tips.specs or specs

    async def _until_moved(self, rest: Rest) -> None:
        """A poll that fails ends the rest too: a pass then finds out whether that lasts."""
        self._next_poll.within(NAP_SECONDS)  # for what a poll saw too late for the pass
        with suppress(RunnerError, OSError):
            await self._poll_time()
            while await rest.lookout.tips() == rest.seen and not rest.containers.has_new_trouble():
                await self._poll_time()

    async def _poll_time(self) -> None:
        self._next_poll.within(self._poll_seconds)
        await self._next_poll.rung()

    async def _rest(self, rest: Rest | None) -> None:
        """After a pass that failed nothing is polled, but a change to the checkout's refs ends the wait."""
        ends: list[Callable[[], bool]] = [self._stopped.is_set, lambda: self._is_due]
        ends += [rest.is_over] if rest else []
        if rest and not rest.has_leftovers:
            self._back_off = 0
        else:
            self._back_off = min(2 * self._back_off or self._poll_seconds, LONGEST_BACK_OFF_SECONDS)
            ends.append(Timer(now := clock.now(), now + timedelta(seconds=self._back_off)).has_rung)
        free_memory()
        news = self._tasks.create_task(self._until_moved(rest) if rest else self._next_poll.rung())
        while not (news.done() or any(has_come() for has_come in ends)):
            await asyncio.wait([news], timeout=min(NAP_SECONDS, self._poll_seconds))
        news.cancel()
