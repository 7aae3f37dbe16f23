"""What a pass does: a pure function of the specs, the state and the time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from runner.core.clock import stamp
from runner.mission.brief import intent_of
from runner.reconcile.world import World
from runner.run.budget import is_outdated
from runner.run.events import RunFinished, RunPaused
from runner.run.summary import Summary
from runner.spec.catalog import Ref
from runner.spec.kinds import Mission


@dataclass(frozen=True)
class Action:
    verb: Literal["start", "resume", "supersede", "cancel", "suspend", "wait"]
    mission: str
    run: str
    why: str
    held: bool = False  # by a live lease, so that only its holder may act
    after: str | None = None  # the run that must end first

    @property
    def ending(self) -> RunFinished | RunPaused | None:
        match self.verb:
            case "supersede":
                return RunFinished("Cancelled", "Superseded", f"Superseded, since {self.why}.")
            case "cancel":
                return RunFinished("Cancelled", "Withdrawn", f"Cancelled, since {self.why}.")
            case "suspend":
                return RunPaused("Suspended", "Suspended", f"Suspended, since {self.why}.")
        return None


def plan(
    world: World, now: datetime, dead_holders: Collection[str], *, retry_now: bool = False
) -> list[Action]:
    """Runs that have begun come before new ones."""
    if world.catalog.halted:
        return []
    actions = []
    for run in sorted(world.active.values(), key=lambda run: run.started_at):
        if Ref("Mission", run.mission) in world.catalog.stalled:
            continue
        held = bool(run.lease and run.lease.until > stamp(now) and run.lease.holder not in dead_holders)
        verb, why = _verdict(world, run) or _next_for(
            world, run, held, retry_now or (run.retry_at or "") <= stamp(now)
        )
        actions.append(Action(verb, run.mission, run.run, why, held))
    return [*actions, *_starts(world)]


def _verdict(world: World, run: Summary) -> tuple[Literal["supersede", "cancel", "suspend"], str] | None:
    mission = world.catalog.missions.get(run.mission)
    if mission is None:
        return "cancel", "the mission was deleted"
    if mission.cancel:
        return "cancel", "the mission has `cancel: true`"
    if change := _change(world, run.mission, mission):
        return "supersede", change
    if mission.suspend and run.phase != "Suspended":
        return "suspend", "the mission has `suspend: true`"
    return None


def _next_for(
    world: World, run: Summary, held: bool, may_retry: bool
) -> tuple[Literal["resume", "wait"], str]:
    mission = world.catalog.missions[run.mission]
    if mission.suspend:
        return "wait", "it is suspended"
    if run.lease:
        return (
            ("wait", f"another runner holds it until {run.lease.until}")
            if held
            else ("resume", "its runner is gone")
        )
    if run.phase != "Waiting":
        return "resume", "it is no longer suspended" if run.phase == "Suspended" else "it was interrupted"
    for request in run.requests:
        if request.id in world.decisions:
            return "resume", f"{request.id} was {world.decisions[request.id].approval.decision}"
        if is_outdated(request, mission.budget):
            return "resume", "its budget changed"
    if run.retry_at:
        return (
            ("resume", "it is time to try again")
            if may_retry
            else ("wait", f"it backs off until {run.retry_at}")
        )
    return "wait", f"a person must decide {', '.join(request.id for request in run.requests)}"


def _starts(world: World) -> Iterator[Action]:
    for name, mission in world.catalog.missions.items():
        if Ref("Mission", name) in world.catalog.stalled or mission.suspend or mission.cancel:
            continue
        if change := _change(world, name, mission):
            latest = world.latest(name)
            after = latest.run if latest and latest.run in world.active else None
            yield Action("start", name, f"{name}-{world.next_number(name)}", change, after=after)


def _change(world: World, name: str, mission: Mission) -> str | None:
    latest, intent = world.latest(name), intent_of(mission)
    if latest is None:
        return "the mission is new"
    if changed := [
        field for field in intent | latest.intent if intent.get(field) != latest.intent.get(field)
    ]:
        return f"{' and '.join(changed)} changed"
    # The change that superseded it was taken back before its successor started.
    return f"{latest.run} was superseded" if latest.reason == "Superseded" else None
