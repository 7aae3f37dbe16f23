"""How each spec stands, with its latest runs and what comes next."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from zoneinfo import ZoneInfo

from runner.api.looking import latest_runs, preview
from runner.core import clock
from runner.mission.brief import messages_of
from runner.reconcile import cursor, ordering, outbound, schedules
from runner.reconcile.gating import Gatekeeper
from runner.reconcile.observer import Observer
from runner.reconcile.plan import Action
from runner.reconcile.site import Site
from runner.reconcile.status import HELD_BACK, Status
from runner.reconcile.world import World
from runner.run import layout
from runner.run.state import QUEUED
from runner.run.summary import Summary, read_at_hand
from runner.spec.catalog import Ref
from runner.spec.missions import STARTERS
from runner.state.store import View

SLOTS_SHOWN = 3
_FIRST = ("Mission", *STARTERS)


@dataclass(frozen=True)
class StatusRow:
    kind: str
    name: str
    phase: str
    reason: str
    run: str | None
    message: str
    cost_usd: float | None = None
    branch: str | None = None
    next: list[str] = field(default_factory=list)  # of a Schedule


def statuses(site: Site, world: World) -> list[StatusRow]:
    """Missions first. A run that a slot, an event or a submission started has a row of its own."""
    world = Gatekeeper(Observer(site)).on_plans(world)
    actions, slots = preview(site, world), coming(world)
    current = [world.status(ref) for ref in sorted(world.refs, key=lambda ref: ref.kind not in _FIRST)]
    world.state.read(map(layout.submitted, world.catalog.missions))  # in one fetch
    latest = {each.name: latest_runs(world, each.name) for each in current if each.kind in _FIRST}
    runs = read_at_hand(world.state, {run for each in latest.values() for run in each}) | world.active
    keyed = sorted((run for run in runs.values() if run.key), key=lambda run: (run.mission, run.started_at))
    by_run = {action.run: action for action in actions}
    now = clock.now()
    due = {move.owner: by_run.get(run) for move in schedules.moves(world, now, now) for run in move.runs}
    rows, troubles = [], {each.channel: each for each in reversed(outbound.troubles(View(world.state)))}
    for status in current:
        row = StatusRow(status.kind, status.name, status.phase, status.reason, None, status.message)
        if status.kind == "Mission" and status.name in world.catalog.missions and status.reason != "OnDemand":
            row = _of_mission(world, row, status, runs, by_run)
        elif status.kind in _FIRST and status.reason != "ForEach":
            own = (runs[run] for run in latest[status.name] if run in runs)
            is_stalled = status.phase == "Stalled"
            last = max(
                own, key=lambda run: (is_stalled and run.phase == "Failed", run.started_at), default=None
            )
            times = slots.get(status.name, []) if status.kind == "Schedule" else []
            action = due.get(Ref(row.kind, row.name))
            # The gate may have opened since, or fail.
            stored = "" if action and status.reason == HELD_BACK else row.message
            message = stored or _outlook(world, status, action, times)
            row = replace(row, message=message, next=times)
            row = replace(row, run=last.run, cost_usd=last.cost_usd) if last else row
        elif status.kind == "Channel" and status.phase == "Ready" and (trouble := troubles.get(row.name)):
            row = replace(row, reason=trouble.reason, message=trouble.message)
        rows.append(row)
    first = sum(row.kind in _FIRST for row in rows)
    instances = (
        _with_run(
            world, StatusRow("Run", run.mission, run.phase, run.reason, None, ""), run, by_run.get(run.run)
        )
        for run in keyed
    )
    return [*rows[:first], *instances, *rows[first:]]


def coming(world: World) -> dict[str, list[str]]:
    """The next slots of each Schedule, in its own time zone."""
    return {
        name: [
            slot.astimezone(ZoneInfo(world.catalog.schedules[name].time_zone)).isoformat() for slot in slots
        ]
        for name, slots in schedules.coming(world, clock.now(), SLOTS_SHOWN).items()
    }


def stalls(world: World, *other_reasons: str) -> Iterator[str]:
    for status in (world.status(Ref("Schedule", name)) for name in world.catalog.schedules):
        if status.reason in ("KeepsFailing", *other_reasons):
            yield f"Schedule {status.name}: {status.message}"


def stuck(world: World) -> Iterator[str]:
    """The Schedules and the channels that need a person."""
    yield from stalls(world)
    yield from (str(each) for each in outbound.troubles(View(world.state)) if each.is_stuck)


def held_back(world: World) -> Iterator[str]:
    """What a pass passes over until a person acts, though nothing asks them to."""
    yield from stalls(world, HELD_BACK)
    yield from (
        f"{id} is left to a person, since {reply}." for id, reply in world.closed.items() if not reply.error
    )
    for name, mission in world.catalog.missions.items():
        is_due = mission.depends_on and mission.start == "onMerge" and world.change_of(name)
        if is_due and (blocker := ordering.unmet_dependency(world, name)):
            yield f"Mission {name}: It has not started, since {blocker.why}."
        is_standing = mission.messages and mission.start == "onMerge" and not world.change_of(name)
        latest = world.latest(name) if is_standing else None
        is_unheard = latest and any(each.note not in latest.messages for each in messages_of(mission))
        if latest and is_unheard and (obstacle := world.obstacle_to_reopening(world.summary(latest.run))):
            yield f"{latest.run} cannot take its new message, since {obstacle}. Change `rerun`."


def message_of(run: Summary, world: World) -> str:
    """A queued run's own message does not know what is ahead of it."""
    blocker = ordering.earlier(world, run) if run.reason == QUEUED.reason else None
    return f"It waits, since {blocker.why}." if blocker else run.message


def _outlook(world: World, status: Status, due: Action | None, slots: list[str]) -> str:
    if due:
        return _next(due)
    if status.kind != "Trigger" or status.phase != "Ready":
        busy = (
            world.by_lane[status.name, each][0]
            for each in status.lanes
            if slots and schedules.is_busy(world, status.name, each)
        )
        first = next(busy, None)
        is_forbidden = first and world.catalog.schedules[status.name].concurrency_policy == "Forbid"
        unless = f", if {first.run} has ended" if first and is_forbidden else ""
        return f"Next at {slots[0]}{unless}." if slots else ""
    trigger = world.catalog.triggers[status.name]
    if not (trigger.channel or any(lane.listens for lane in status.lanes.values())):
        return "It is not listening yet."
    limit, now = trigger.rate_limit, clock.later(0)
    for lane in status.lanes.values():
        if len(starts := cursor.counted(lane, limit, now)) >= limit.runs:
            return f"At its rate limit: events wait until {clock.later(limit.per, starts[-limit.runs])}."
    return ""


def _of_mission(
    world: World, row: StatusRow, status: Status, runs: dict[str, Summary], actions: dict[str, Action]
) -> StatusRow:
    if start := actions.get(f"{row.name}-{world.next_number(row.name)}"):
        reason = "DependsOn" if start.verb == "wait" else "NotStarted"
        return replace(row, phase="Pending", reason=reason, message=_next(start))
    if not status.latest:
        return row
    if not (run := runs.get(status.latest.run)):
        return replace(
            row, message=row.message or f"{status.latest.run} is archived, and not on this machine."
        )
    return _with_run(world, row, run, actions.get(run.run))


def _with_run(world: World, row: StatusRow, run: Summary, action: Action | None) -> StatusRow:
    is_gated = any(request.id in world.closed for request in run.requests)
    is_told = action and not run.retry_at and (action.verb != "wait" or action.after or is_gated)
    message = _next(action) if action and is_told else run.message
    return replace(row, run=run.run, message=row.message or message, cost_usd=run.cost_usd, branch=run.branch)


def _next(action: Action) -> str:
    if action.verb == "wait":
        return f"It waits, since {action.why}."
    return f"The next pass {action.verb}s {action.run}, since {action.why}."
