"""What a pass does: a pure function of the specs, the state and the time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from runner.core.clock import stamp
from runner.reconcile import ordering, schedules
from runner.reconcile.world import Blocker, World
from runner.run import raising
from runner.run.events import Messaged, Requested, RunFinished, RunPaused
from runner.run.spending import Account, Books, is_unbounded, shared_budgets
from runner.run.state import NEEDS_SIGNAL, QUEUED, SUSPENDED_BY_ORDER
from runner.run.summary import Summary
from runner.state.store import View

ALERT_SECONDS = 300
Verb = Literal["start", "resume", "supersede", "cancel", "suspend", "update", "retry", "reopen", "wait"]


@dataclass(frozen=True)
class _Moment:
    world: World
    now: datetime
    books: Books
    retry_now: bool


@dataclass(frozen=True)
class Action:
    verb: Verb
    mission: str
    run: str
    why: str
    held: bool = False  # by a live lease, so that only its holder may act
    after: str | None = None  # the run that must end first

    @property
    def is_due(self) -> bool:
        return self.verb != "wait" and not (self.held or self.after)

    @property
    def advances(self) -> bool:
        """Whether it sets agents to work. Any other action needs no secret and no sandbox."""
        return self.verb in ("start", "resume")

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
    world: World,
    now: datetime,
    dead_holders: Collection[str],
    books: Books | None = None,
    *,
    retry_now: bool = False,
) -> list[Action]:
    """By priority. Among equals, runs that have begun come before new ones."""
    runs = world.active | {run: world.summary(run) for run in world.notes}
    moment, actions = _Moment(world, now, books or Books(), retry_now), []
    reopening: dict[object, str] = {}
    for run in sorted(runs.values(), key=lambda run: run.started_at):
        held = is_held(run, now, dead_holders)
        step = _step(moment, run, held)
        if step and (blocker := _blocker(world, run, step[0], reopening)):
            actions.append(Action("wait", run.mission, run.run, blocker.why, after=blocker.run))
        elif step:
            actions.append(Action(step[0], run.mission, run.run, step[1], held))
    actions += () if world.catalog.halted else _starts(world)
    missions = world.catalog.missions
    return sorted(
        actions, key=lambda each: -missions[each.mission].priority if each.mission in missions else 0
    )


def next_wake(world: World, now: datetime) -> datetime | None:
    """When time alone next gives a pass something to do."""
    times = (next_time(run, now) for run in world.active.values())
    moments = [datetime.fromisoformat(time) for time in times if time]
    moments += [slot for slots in schedules.coming(world, now).values() for slot in slots]
    if world.alerting:  # a Query may depend on the time
        moments.append(datetime.fromtimestamp((now.timestamp() // ALERT_SECONDS + 1) * ALERT_SECONDS, UTC))
    return min((moment for moment in moments if moment > now), default=None)


def next_time(run: Summary, now: datetime) -> str | None:
    """When time alone may next change what becomes of the run."""
    times = (run.retry_at, run.wake_at, run.lease and run.lease.until, *(r.expires_at for r in run.requests))
    return min((time for time in times if time and time > stamp(now)), default=None)


def is_held(run: Summary, now: datetime, dead_holders: Collection[str]) -> bool:
    return bool(run.lease and run.lease.until > stamp(now) and run.lease.holder not in dead_holders)


def is_urgent(request: Requested) -> bool:
    """Other runs may wait on it, so its decision is recorded even while its own run rests."""
    return request.type == "effect" or "shared" in request.subject


def _step(moment: _Moment, run: Summary, held: bool) -> tuple[Verb, str] | None:
    world = moment.world
    has_broken_token = is_unbounded(world.catalog, run) and not world.lost_owner(run)
    is_stalled = world.catalog.halted or world.catalog.problem_of(run.mission) or has_broken_token
    is_stuck = run.finished_at or is_stalled
    if run.finished_at and any(isinstance(note, Messaged) for note in world.notes.get(run.run, ())):
        if is_stalled:
            return None
        if world.may_reopen(run):
            return "reopen", "a message came"
    verdict = None if is_stuck else _verdict(world, run)
    if run.run in world.notes:
        return verdict or ("update", "a note waits in its inbox")
    is_resting = is_stuck or run.phase == "Suspended"
    if (
        is_resting
        and not verdict
        and any(is_urgent(each) and each.id in world.decisions for each in run.requests)
    ):
        return "update", "a decision waits to be recorded"
    if is_stuck:
        return None
    if verdict and verdict[0] == "supersede" and run.effects and run.phase == "Waiting":
        asks = [request.id for request in run.requests if request.type == "effect"]
        is_settling = asks or (run.wake_at or "") > stamp(moment.now)
        if is_settling and not world.decisions.keys() & asks:
            return "wait", "the outcome of an effect must be known before a new run starts"
    return verdict or _next_for(moment, run, held)


def _verdict(world: World, run: Summary) -> tuple[Verb, str] | None:
    mission = world.catalog.missions.get(run.mission)
    if mission is None:
        return "cancel", "the mission was deleted"
    if mission.cancel:
        return "cancel", "the mission has `cancel: true`"
    if owner := world.lost_owner(run):
        return "cancel", f"the {owner} was deleted"
    if not run.key and (change := world.change_of(run.mission)):
        return "supersede", change
    if newer := ordering.replacement(world, run):
        return "supersede", f"{newer} replaces it"
    # A queued run stays so, or it would afterwards skip what it must wait for.
    if mission.suspend and run.phase != "Suspended" and run.reason != QUEUED.reason:
        return "suspend", "the mission has `suspend: true`"
    return None


def _next_for(moment: _Moment, run: Summary, held: bool) -> tuple[Verb, str]:
    if moment.world.catalog.missions[run.mission].suspend or run.reason == SUSPENDED_BY_ORDER:
        return "wait", "it is suspended"
    if run.lease:
        return (
            ("wait", f"a runner holds it until {run.lease.until}")
            if held
            else ("resume", "its runner is gone")
        )
    if run.reason == QUEUED.reason:
        return "resume", "it is queued"
    if run.phase != "Waiting":
        whys = {"Interrupted": "it was interrupted", "Resumed": "it has had word"}
        return "resume", whys.get(run.reason, "it is no longer suspended")
    if why := next(_reasons_to_go_on(moment, run), None):
        return "resume", why
    if run.retry_at:
        return "wait", f"it backs off until {run.retry_at}"
    if run.requests:
        closed = "".join(
            f", as {reply}" for each in run.requests if (reply := moment.world.closed.get(each.id))
        )
        holdups = "".join(
            f". {why[:-1]}" for each in run.requests if (why := moment.world.holdups.get(each.id))
        )
        asked = ", ".join(request.id for request in run.requests)
        return "wait", f"a person must decide {asked}{closed}{holdups}"
    if run.reason == NEEDS_SIGNAL:
        return "wait", f"a signal may come until {run.wake_at}"
    return "wait", "a shared budget has no room" if run.needs else f"it goes on at {run.wake_at}"


def _reasons_to_go_on(moment: _Moment, run: Summary) -> Iterator[str]:
    world, now = moment.world, stamp(moment.now)

    def accounts() -> list[Account]:
        return moment.books.accounts(View(world.state), shared_budgets(world.catalog, run), run.run, now[:10])

    for request in run.requests:
        if request.id in world.decisions:
            yield f"{request.id} was {world.decisions[request.id].decided.decision}"
        if request.type == "budget" and raising.is_outdated(
            request, world.catalog.missions[run.mission].budget, accounts()
        ):
            yield "its budget changed"
    if run.needs and raising.is_due(accounts(), run.needs, run.reason):
        yield "a shared budget changed"
    if not run.key and world.has_new_messages(run.mission):
        yield "its mission has a new message"
    if run.wake_at and run.wake_at <= now:
        yield "its wait is over"
    if run.retry_at and (moment.retry_now or run.retry_at <= now):
        yield "it is time to try again"


def _starts(world: World) -> Iterator[Action]:
    for name, mission in world.catalog.missions.items():
        if mission.start == "onDemand" or mission.suspend or mission.cancel or world.catalog.problem_of(name):
            continue
        latest = world.latest(name)
        if change := world.change_of(name):
            run, after = (
                f"{name}-{world.next_number(name)}",
                latest.run if latest and latest.run in world.active else None,
            )
            if blocker := ordering.unmet_dependency(world, name):
                yield Action("wait", name, run, blocker.why, after=blocker.run)
            else:
                yield Action("start", name, run, change, after=after)
        elif (
            latest
            and not (latest.run in world.active or latest.run in world.notes)
            and world.has_new_messages(name)
        ):
            yield Action("reopen", name, latest.run, "its mission has a new message")


def _blocker(world: World, run: Summary, verb: Verb, reopening: dict[object, str]) -> Blocker | None:
    """`reopening` has the runs that this plan reopens, by Schedule and mission."""
    if run.run in world.damaged and verb in ("resume", "reopen"):
        return Blocker(f"{world.damaged[run.run]} on runner/state cannot be read")
    if verb == "reopen" and world.is_one_at_a_time(run):
        first = world.rival(run) or reopening.setdefault((run.schedule, run.mission), run.run)
        return Blocker(f"{first} must end first", first) if first != run.run else None
    if verb == "resume" and run.reason == QUEUED.reason:
        return ordering.unmet_dependency(world, run.mission) or ordering.earlier(world, run)
    return None
