"""The runs that forecasts may rest on, found without reading any: each day's spending names its runs."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, islice
from pathlib import PurePosixPath

from runner.git.tree import Tree
from runner.history.forecast.estimate import MOST
from runner.history.forecast.similar import bases_of
from runner.run import layout
from runner.spec.catalog import Catalog

HORIZON = 5000  # the latest runs, among which they are looked for
FOR_EACH_BASIS = 2 * MOST  # some will be unfinished, cancelled or estimated


def candidates(state: Tree, catalog: Catalog, missions: list[str]) -> list[str]:
    # An id does not tell the team of a mission that is gone, so those runs are a basis of their own.
    room = Counter({basis: FOR_EACH_BASIS for name in (*missions, None) for basis in _bases(catalog, name)})
    chosen = []
    for run in dict.fromkeys(islice(_latest_first(state), HORIZON)):
        bases = _bases(catalog, _mission_of(catalog, run))
        if any(room[basis] > 0 for basis in bases):
            chosen.append(run)
            room.subtract(bases)
    return chosen


def _latest_first(state: Tree) -> Iterator[str]:
    """Within a day, by the number or the time in their ids."""
    for month in sorted(state.entries(layout.SPENDING), reverse=True):
        for day in sorted(state.entries(folder := layout.spending_folder(month)), reverse=True):
            runs = (PurePosixPath(path).stem for path in state.walk(f"{folder}/{day}"))
            yield from sorted(runs, key=lambda run: (len(run), run), reverse=True)


def _mission_of(catalog: Catalog, run: str) -> str | None:
    """An id begins with the name of its mission, or of what started it. An item may follow, or end it."""
    for name in reversed([*accumulate(run.split("-")[:-1], "{}-{}".format)]):
        starter = catalog.schedules.get(name) or catalog.triggers.get(name)
        missions = catalog.started_by(name, starter) if starter else catalog.members(name)
        rest = f"{run.removeprefix(name)}-"
        has = rest.endswith if name in catalog.schedules else rest.startswith
        fitting = [each for each in missions if not (item := catalog.origins[each].item) or has(f"-{item}-")]
        if fitting:
            return max(fitting, key=len)  # the item `web-api` ends like `api`
    return None


def _bases(catalog: Catalog, mission: str | None) -> list[str]:
    spec = catalog.missions.get(mission or "")
    return bases_of(catalog, mission, spec.team, spec.agent) if mission and spec else [""]
