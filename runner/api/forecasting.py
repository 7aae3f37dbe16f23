"""Forecasts and backtests for a plan. The history is opened only if there is something to ask of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date

from runner.core import clock
from runner.core.errors import RunnerError
from runner.history import journals
from runner.history.forecast.candidates import candidates
from runner.history.forecast.changes import Change
from runner.history.forecast.coming import Forecaster, Planned
from runner.history.forecast.finding import Finding
from runner.history.forecast.similar import Similar, similar_runs
from runner.history.forecast.tariff import Tariff
from runner.models.messages import Json
from runner.reconcile import schedules
from runner.reconcile.lanes import lanes_of
from runner.reconcile.past import Past
from runner.reconcile.plan import Action
from runner.reconcile.world import World
from runner.run import layout
from runner.run.amounts import ANY_TOKENS
from runner.run.events import Spend
from runner.run.spending import Books, written_ceiling
from runner.spec.kinds import SharedBudget
from runner.state.archive import LISTS
from runner.state.store import View


@dataclass(frozen=True)
class Foresight:
    runs: dict[str, Finding]
    total: Finding | None  # of several runs
    schedules: list[Finding]
    backtests: list[Finding]
    since: date  # when the runs of the backtests begin

    @property
    def forecasts(self) -> list[Finding]:
        return [*filter(None, [self.total]), *self.schedules, *self.runs.values()]


def foresee(past: Past, world: World, actions: Sequence[Action]) -> Foresight:
    """`past` has the specs in force, and `world` those that are planned. Each action lets a run spend."""
    now, standing, planned = clock.now(), _standing(world), _planned(world, actions)
    tariff = Tariff(world.catalog, now)
    change = Change(Tariff(past.world.catalog, now), tariff)
    missions = {action.mission for action in actions}.union(*standing.values())
    has_runs = bool(world.state.entries().keys() & {layout.RUNS, LISTS})
    backtests = _backtests(past, change) if has_runs else []  # first, since they build the cache
    similar = _similar(past, tariff, sorted(missions)) if has_runs and missions else {}
    forecaster = Forecaster(tariff, similar, _unspent(world, past.notice))
    runs = {each.run: forecaster.of_run(each) for each in planned}
    return Foresight(
        runs,
        forecaster.of_all(planned, [*runs.values()]) if planned[1:] else None,
        [forecaster.of_schedule(*each) for each in standing.items()],
        backtests,
        change.since,
    )


def _similar(past: Past, tariff: Tariff, missions: list[str]) -> dict[str, Similar]:
    history = past.with_at_least(lambda: candidates(past.world.state, tariff.catalog, missions))
    return similar_runs(history, tariff, missions)


def _backtests(past: Past, change: Change) -> list[Finding]:
    # A spec that does not load would pass for one that was removed.
    if change.after.catalog.problems or not change:
        return []
    from runner.history.forecast.backtest import backtest

    return backtest(past.history, change)


def _standing(world: World) -> dict[str, list[str]]:
    """The missions that each Schedule starts."""
    found: dict[str, list[str]] = {}
    for owner, mission, _ in lanes_of(world, "Schedule"):
        if schedules.is_running(world, owner.name, mission):
            found.setdefault(owner.name, []).append(mission)
    return found


def _planned(world: World, actions: Sequence[Action]) -> list[Planned]:
    begun = journals.read(world.state, [action.run for action in actions if action.verb != "start"])
    states = {each.stored.state.id: each.stored.state for each in begun if each.has_started}
    return [Planned(each.run, each.mission, states.get(each.run), _granted(world, each)) for each in actions]


def _granted(world: World, action: Action) -> Json | None:
    """The pass that resumes a run is also the one that records the approval of its new ceiling."""
    for request in world.active[action.run].requests if action.run in world.active else ():
        decision = world.decisions.get(request.id)
        is_own = request.type == "budget" and "shared" not in request.subject
        if is_own and decision and decision.decided.decision == "approved":
            ceiling: Json = request.subject["newCeiling"]
            return ceiling
    return None


def _unspent(world: World, notice: Callable[[str], None]) -> Callable[[SharedBudget], Spend]:
    books, view = Books(), View(world.state)
    known: dict[int, Spend] = {}

    def read(budget: SharedBudget) -> Spend:
        try:
            rest = books.accounts(view, [budget], "", clock.today())[0].unspent
        except RunnerError as error:
            # Offline, a machine can have all the journals and not the day's shares.
            notice(f"A shared budget is shown as if none of it were spent. {error.cause} {error.suggestion}")
            return written_ceiling(budget)
        return rest if budget.tokens else replace(rest, tokens=ANY_TOKENS)

    def unspent(budget: SharedBudget) -> Spend:
        if id(budget) not in known:
            known[id(budget)] = read(budget)
        return known[id(budget)]

    return unspent
