"""Running a pass."""

import asyncio
import gc
import signal
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from runner.api.unmerged import unmerged
from runner.core import clock, memo
from runner.reconcile import outbound
from runner.reconcile.observer import Observer
from runner.reconcile.patrol import patrol
from runner.reconcile.progress import Progress
from runner.reconcile.reconciler import Outcome, Reconciler
from runner.reconcile.site import Site
from runner.reconcile.teams import require_teams
from runner.reconcile.world import World
from runner.run import inbox
from runner.run.holder import Shift
from runner.run.summary import read_summaries
from runner.state.store import View

FORGE_NEWS = b"f"  # from a server to its reconciler
OPEN_FILES = 10_000
STOPPING = "Stopping: calls in flight get a moment, and then the work is pushed."


async def reconcile(
    site: Site,
    progress: Progress,
    *,
    max_seconds: float | None = None,
    retry_now: bool = False,
    only: Collection[str] | None = None,
    engine: str = "local",
    teams: Collection[str] = (),
) -> Outcome:
    kind = engine_of(engine)
    started, observer, shift = asyncio.get_running_loop().time(), Observer(site), shift_of(max_seconds)
    world = await prepare(observer, progress)
    require_teams(world.catalog, teams)
    reconciler = kind(observer, world, progress, retry_now=retry_now, shift=shift, only=only, teams=teams)
    stop_on_signals(reconciler.stop, progress)
    if max_seconds is not None:
        asyncio.get_running_loop().call_at(started + max_seconds, reconciler.stop)
    outcome = await reconciler.converge()
    # Whoever waits for a run wants its outcome, also if it ended earlier or elsewhere.
    outcome.advanced = read_summaries(outcome.world.state, only or ()) | outcome.advanced
    return outcome


def engine_of(name: str) -> type[Reconciler]:
    if name != "temporal":
        return Reconciler
    from runner.fleet import require_extra
    from runner.fleet.dispatcher import Dispatcher

    require_extra()
    return Dispatcher


def shift_of(max_seconds: float | None) -> Shift | None:
    return Shift(max_seconds, clock.later(max_seconds)) if max_seconds else None


async def prepare(observer: Observer, progress: Progress) -> World:
    """What comes before any pass. Gives the world that it starts from."""
    site = observer.site
    # Known before the state is read: a holder that dies later has a lease that this view may not show.
    gone = site.live.gone()
    world = await asyncio.to_thread(observer.observe)
    if not world.catalog.halted:
        observer.store.require_key()
    # In a cache that is to be emptied, they may hold what was purged.
    if not site.origin.repository.when_unused:
        await _send_late_receipts(observer, world, gone)
    holders = {run.lease.holder for run in world.active.values() if run.lease}
    site.live.forget(gone and gone - holders - outbound.senders(View(world.state)))
    for notice in [*world.catalog.notices, *unmerged(site, world)]:
        progress.notice(notice)
    await patrol(observer, world, progress.notice)
    allow_many_files()
    return world if observer.store.tip == world.state.commit else await asyncio.to_thread(observer.observe)


async def _send_late_receipts(observer: Observer, world: World, gone: set[str]) -> None:
    """Those that a process left on this machine, of runs that another has taken over since."""
    live = observer.site.live
    for run in (run for run in world.active.values() if run.effects):
        adopted = live.dead() & {run.lease.holder} if run.lease else set()
        for holder in gone - adopted:
            await inbox.post_receipts(observer.store, run.run, live.receipts(holder, run.run))


def free_memory() -> None:
    """For a process that goes on after a pass."""
    memo.forget_unused()
    gc.collect()  # a pass leaves cycles, some with sockets, and an idle process never gets to them
    # Glibc keeps freed scraps for each thread until it ends, and each scrap splits a buffer's worth of heap.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())


def allow_many_files() -> None:
    """Each run holds a journal and a connection open, and some systems start with a limit of 256."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (max(soft, OPEN_FILES if hard < 0 else min(OPEN_FILES, hard)), hard)
        )


def exit_code(outcome: Outcome) -> int:
    if outcome.errors or any(run.retry_at for run in outcome.world.active.values()):
        return 3
    return int(
        bool(outcome.world.problems) or any(run.phase == "Failed" for run in outcome.advanced.values())
    )


def stop_on_signals(stop: Callable[[], None], progress: Progress | None = None) -> None:
    """The first signal stops in good order. The second ends the process, which is safe too."""
    loop, signals = asyncio.get_running_loop(), (signal.SIGINT, signal.SIGTERM)

    def on_signal(number: signal.Signals) -> None:
        loop.remove_signal_handler(number)
        signal.signal(number, signal.SIG_DFL)
        stop()
        if progress:
            progress.notice(STOPPING)

    for number in signals:
        loop.add_signal_handler(number, on_signal, number)
