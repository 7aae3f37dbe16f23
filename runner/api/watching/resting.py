"""The time between two passes, and what ends it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from runner.api import looking
from runner.api.unmerged import place_of
from runner.api.watching.tips import Lookout, Tips
from runner.core import clock
from runner.reconcile import outbound
from runner.reconcile.observer import Observer
from runner.reconcile.plan import next_wake
from runner.reconcile.reconciler import Outcome
from runner.reconcile.world import World
from runner.sandbox.containers.records import Records

LISTENING = timedelta(minutes=1)
# For what no poll shows, such as a new default branch, or a request's branch that somebody deleted.
LONGEST = timedelta(hours=1)


@dataclass(frozen=True)
class Timer:
    """It goes by the wall clock, since the monotonic one stops while a laptop sleeps."""

    since: datetime
    until: datetime

    def has_rung(self) -> bool:
        """Also when the clock is set back, after which `until` is the wrong time to wait for."""
        return not self.since <= clock.now() < self.until


@dataclass(frozen=True)
class Rest:
    place: str  # of the specs
    lookout: Lookout
    seen: Tips  # as far as the pass has acted on them
    wake: datetime | None  # when time alone next brings work
    timer: Timer
    has_leftovers: bool  # work that is due, and that the pass could not do
    has_orphans: Callable[[], bool]  # whether a process on this machine has died with a run in hand
    containers: Records

    def is_over(self) -> bool:
        return self.timer.has_rung() or self.has_orphans()


def rest_after(observer: Observer, first: World, outcome: Outcome, started: datetime) -> Rest:
    site, store, world, now = observer.site, observer.store, outcome.world, clock.now()
    holders = {run.lease.holder for run in world.active.values() if run.lease} | outbound.senders(store.view)
    holders -= site.live.dead()
    has_leftovers = bool(outcome.errors) or any(
        action.verb != "wait" and not (action.held or action.after or action.run in outcome.left)
        for action in looking.preview(site, world)
    )
    # From the start of the pass: a time that came after its last look is not missed, and none counts twice.
    wake = next_wake(world, started)
    sends = (time for time in map(datetime.fromisoformat, outbound.times(store.view)) if time > started)
    # Unless the store has read again since that look, all that came on top of it is our own.
    is_own = store.last_read[1].commit == world.state.commit
    return Rest(
        place_of(site, world),
        Lookout(site.origin, store.link, world.branch),
        Tips(world.specs.commit, store.tip if is_own else world.state.commit),
        wake,
        Timer(started, min(filter(None, [wake, *sends, *_other_times(first, world, started, now)]))),
        has_leftovers,
        lambda: bool(holders and holders & site.live.dead()),
        Records(site.cache),
    )


def _other_times(first: World, last: World, started: datetime, now: datetime) -> Iterator[datetime]:
    # A forge that is down can look like no forge, and then no request seems to have a pull request.
    yield now + (LISTENING if last.listens or last.requests else LONGEST)
    if any(run.needs for run in last.active.values()):
        yield started.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1)
    # A pass keeps the state's remote, the keys and the forge that it began with.
    if first.catalog.settings != last.catalog.settings:
        yield now
