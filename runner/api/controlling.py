"""Orders and corrections for one run. They go to the state, and need no merge."""

import asyncio
from collections.abc import Callable
from typing import Literal

from runner.api.looking import find_run
from runner.core import clock
from runner.core.errors import RunnerError, UsageError
from runner.core.ids import nonce
from runner.reconcile.executor import Executor
from runner.reconcile.observer import Observer
from runner.reconcile.plan import Action, change_of, is_held
from runner.reconcile.progress import Silence
from runner.reconcile.site import Site
from runner.reconcile.turn import Turn
from runner.reconcile.world import World
from runner.run import events, inbox
from runner.run.summary import Summary

MAX_RACES = 5
RERUN = "To run the mission again, give it a new `rerun`."

Verb = Literal["cancel", "suspend", "resume", "retry"]


def order(site: Site, name: str, verb: Verb, reason: str | None = None) -> Summary:
    """How the run stands afterwards. With a lease, its holder has yet to obey."""

    def note(world: World, run: Summary) -> events.Ordered:
        (_check_retry if verb == "retry" else _check_unfinished)(world, run)
        if verb == "resume":
            _check_resume(world, run)
        return events.Ordered(nonce(), verb, site.checkout.user, reason)

    return tell(site, name, note)


def tell(site: Site, name: str, note_for: Callable[[World, Summary], events.Note]) -> Summary:
    observer = Observer(site)
    for _ in range(MAX_RACES):
        world = observer.observe()
        run = find_run(world, name)
        note = note_for(world, run)
        if is_held(run, clock.now(), site.live.dead()):
            asyncio.run(inbox.post(observer.store, run.run, note))
            return run
        if summary := asyncio.run(_tell_directly(observer, world, run, note)):
            return summary
    raise RunnerError(f"Other runners keep changing {name}.", "Try again.")


async def _tell_directly(observer: Observer, world: World, run: Summary, note: events.Note) -> Summary | None:
    is_retry = isinstance(note, events.Ordered) and note.verb == "retry"
    executor = Executor(observer, world, Silence())
    try:
        action = Action("retry" if is_retry else "update", run.mission, run.run, "a person said so")
        return await Turn(executor, action, [note]).carry_out()
    finally:
        await executor.close()


def _check_unfinished(world: World, run: Summary) -> None:
    if run.finished_at:
        advice = f"`runner retry {run.run}` continues it." if run.phase == "Failed" else RERUN
        raise UsageError(f"{run.run} has ended already: {run.phase} ({run.reason}).", advice)


def _check_resume(world: World, run: Summary) -> None:
    mission = world.catalog.missions.get(run.mission)
    if mission and mission.suspend:
        raise UsageError(f"The mission {run.mission} has `suspend: true`.", "Remove that, and merge it.")
    if run.phase != "Suspended" and not (run.lease or run.run in world.notes):
        raise UsageError(f"{run.run} is not suspended: it is {run.phase} ({run.reason}).", run.message)


def _check_retry(world: World, run: Summary) -> None:
    mission, latest = world.catalog.missions.get(run.mission), world.latest(run.mission)
    if run.effects and not run.finished_at:
        raise UsageError(
            f"{run.run} has an effect whose outcome is unknown, and to retry could repeat it.",
            "Say what became of it: see `runner approvals`.",
        )
    if run.phase != "Failed":
        advice = (
            RERUN if run.finished_at else "`runner reconcile` goes on with it, or says what it waits for."
        )
        raise UsageError(f"Only a failed run can be retried, and {run.run} is {run.phase}.", advice)
    if mission is None or mission.cancel:
        raise UsageError(
            f"The mission {run.mission} is deleted, cancelled or invalid.", "Merge a valid one first."
        )
    if not latest or latest.run != run.run or change_of(world, run.mission, mission):
        raise UsageError(f"The mission has changed since {run.run}.", "Only its latest run can be retried.")
