"""The past runs that a mission's forecast rests on, at today's models and prices."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from runner.history.forecast.batches import Batch, batches
from runner.history.forecast.estimate import FEWEST, MOST
from runner.history.forecast.tariff import Tariff
from runner.run.ledger import ESTIMATED
from runner.spec.catalog import Catalog, Ref

if TYPE_CHECKING:
    from runner.history.cache import History

# One that was cancelled, or that asked no model, does not show what the work costs.
_ENDED = f"""
    SELECT run, mission, team, agent, has_estimates FROM runs
    JOIN (SELECT run, count(*) FILTER (cost_source = '{ESTIMATED}') > 0 AS has_estimates
        FROM model_calls GROUP BY run) USING (run)
    WHERE phase IN ('Succeeded', 'Failed') AND problem IS NULL ORDER BY started_at DESC, run"""


class Sample(NamedTuple):
    run: str
    tokens: float
    usd: float | None  # None if any of its calls has no price


@dataclass(frozen=True)
class Similar:
    basis: str = ""  # whose runs they are, such as "team dev"
    samples: tuple[Sample, ...] = ()  # the newest first
    left_out: int = 0  # for their estimated calls
    are_own: bool = False  # the mission's

    def beyond(self, tokens: int) -> "Similar":
        """What was left of the runs that went on after that many tokens."""
        rest = (
            Sample(run, all_tokens - tokens, usd and usd * (1 - tokens / all_tokens))
            for run, all_tokens, usd in self.samples
            if all_tokens > tokens
        )
        return replace(self, samples=tuple(rest)) if tokens else self


class _Ended(NamedTuple):
    run: str
    mission: str
    team: str | None
    agent: str | None
    has_estimates: bool


def similar_runs(history: "History", tariff: Tariff, missions: list[str]) -> dict[str, Similar]:
    circles: defaultdict[tuple[str, bool], list[_Ended]] = defaultdict(list)
    for run in map(_Ended._make, history.database.execute(_ENDED).fetchall()):
        for basis in bases_of(tariff.catalog, run.mission, run.team, run.agent):
            circles[basis, bool(run.team)].append(run)
    chosen = {}
    for name in missions:
        spec = tariff.catalog.missions[name]
        bases = bases_of(tariff.catalog, name, spec.team, spec.agent)
        found = [(basis, *_latest(circles[basis, bool(spec.team)])) for basis in bases]
        # The closest that has enough. If none has any, the one that can tell why.
        chosen[name] = max(found, key=lambda each: (min(len(each[1]), FEWEST), not each[1] and each[2]))
    by_run: defaultdict[str, list[Batch]] = defaultdict(list)
    wanted = {run for _, runs, _ in chosen.values() for run in runs}
    for batch in batches(history, wanted, tariff.thresholds(missions)):
        by_run[batch.run].append(batch)
    return {
        name: Similar(
            basis, tuple(_sample(tariff, name, by_run[run]) for run in runs), left_out, basis == _own(name)
        )
        for name, (basis, runs, left_out) in chosen.items()
    }


def bases_of(catalog: Catalog, mission: str, team: str | None, agent: str | None) -> list[str]:
    """The closest first."""
    whole = catalog.defining(Ref("Mission", mission)).name
    items = [f"the items of {whole}"] if whole != mission else []
    return [_own(mission), *items, f"team {team}" if team else f"agent {agent}"]


def _own(mission: str) -> str:
    return f"mission {mission}"


def _latest(ended: Iterable[_Ended]) -> tuple[list[str], int]:
    """Those whose every call is known, and how many others came between them."""
    runs: list[str] = []
    left_out = 0
    for each in ended:
        if len(runs) == MOST:
            break
        left_out += each.has_estimates
        runs += [] if each.has_estimates else [each.run]
    return runs, left_out


def _sample(tariff: Tariff, mission: str, own: list[Batch]) -> Sample:
    costs = [tariff.usd(mission, batch) for batch in own]
    usd = None if None in costs else sum(filter(None, costs), 0.0)
    return Sample(own[0].run, sum(batch.tokens for batch in own), usd)
