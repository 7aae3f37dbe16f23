"""Waits that a fleet may cut short. Only the plan sees this: a claim still expects what git holds."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from runner.core import clock
from runner.reconcile.reconciler import renewal_seconds
from runner.reconcile.world import World
from runner.run.summary import Summary

RENEWALS_OF_GRACE = 4 / 3


def hastened(
    world: World, waived: Mapping[str, str | None], orphans: Collection[str] = (), push_wait: float = 0
) -> World:
    """`waived` has the ends of back-offs, by run. Temporal has lost the workers of `orphans`.

    Where pushes are spaced, both the last renewal and the next may be held back for `push_wait`.
    """
    changed: dict[str, Summary] = {}
    for run in (world.active[id] for id in {*waived, *orphans} & world.active.keys()):
        if run.retry_at and run.retry_at == waived.get(run.run):
            changed[run.run] = replace(run, retry_at=run.started_at)
        elif run.lease and run.run in orphans:
            # Git must bear that out, since a worker that has lost only Temporal goes on renewing.
            lease = world.catalog.settings.lease
            grace = RENEWALS_OF_GRACE * renewal_seconds(lease) + 2 * push_wait
            overdue = clock.later(grace - lease, run.lease.until)
            changed[run.run] = replace(run, lease=replace(run.lease, until=overdue))
    return replace(world, active=world.active | changed) if changed else world


def length_of(run: Summary | None) -> int:
    """Of its journal. A run that has not started has none."""
    return run.journal.events if run and run.journal else 0
