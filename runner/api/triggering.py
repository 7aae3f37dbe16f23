"""Runs a Schedule between its slots."""

from runner.api.controlling import MAX_RACES
from runner.api.starting import Started, committed, is_held_back, require_valid
from runner.core import clock
from runner.core.errors import RunnerError, UsageError
from runner.reconcile import lanes, schedules
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.run import layout
from runner.spec.catalog import Catalog, Ref
from runner.spec.problems import did_you_mean


def trigger(site: Site, name: str) -> list[Started]:
    """Even if it is suspended or keeps failing."""
    observer, now = Observer(site), clock.now()
    for _ in range(MAX_RACES):
        world = observer.observe()
        _require_schedule(world.catalog, name)
        moves = [
            move
            for move in schedules.by_hand(world, name, now, site.user)
            if not is_held_back(world.catalog.missions[move.mission])
        ]
        if not moves:
            raise UsageError(
                f"The mission of {name} has `suspend` or `cancel`.", "Remove that, and merge it."
            )
        if committed(observer, next(lanes.transactions(world, moves, site.redactor))):
            runs = (run for move in moves for run in move.runs)
            return [Started(run, not world.state.entry(layout.summary(run))) for run in runs]
    raise RunnerError(f"Other runners keep changing {name}.", "Try again.")


def _require_schedule(catalog: Catalog, name: str) -> None:
    require_valid(catalog, catalog.stalled.get(Ref("Schedule", name)))
    if name in catalog.schedules:
        return
    if name in catalog.triggers:
        advice = "That is a Trigger, which only an event starts."
    elif (owner := catalog.defining(Ref("Mission", name))).kind == "Schedule":
        advice = f"That is one item of {owner.name}. To run it alone: `runner submit {name}`."
    elif catalog.members(name):
        advice = f"That is a Mission: start it with `runner submit {name}`."
    else:
        advice = did_you_mean(name, catalog.schedules, "Merge it first.")
    raise UsageError(f"There is no Schedule {name!r}.", advice)
