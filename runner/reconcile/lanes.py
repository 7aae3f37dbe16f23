"""What Schedules and Triggers share: each has a lane for each of its missions, and queues runs along it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from runner.core.secrets import Redactor
from runner.core.text import one_line
from runner.history.gates import Reply
from runner.reconcile.status import HELD_BACK, Lane, path_of
from runner.reconcile.world import World
from runner.run import layout, queueing
from runner.run.events import Admitted, RunStarted
from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds import Schedule, Trigger
from runner.state import records
from runner.state.store import Transaction


@dataclass(frozen=True)
class Move:
    """A lane as it should be now, and the runs that this brings."""

    owner: Ref
    mission: str
    lane: Lane
    runs: dict[str, RunStarted] = field(default_factory=dict)  # by id
    remark: str = ""
    gates: list[Reply] = field(default_factory=list)  # that let the runs start; or the last holds them back


def lanes_of(world: World, kind: str) -> Iterator[tuple[Ref, str, Lane | None]]:
    """Without those that only a message moves."""
    catalog = world.catalog
    starters: dict[str, Schedule] | dict[str, Trigger] = (
        catalog.schedules if kind == "Schedule" else catalog.triggers
    )
    for name in () if catalog.halted else starters:
        if (owner := Ref(kind, name)) not in catalog.stalled and not getattr(starters[name], "channel", None):
            lanes = world.lanes(owner)
            yield from ((owner, each, lanes.get(each)) for each in catalog.started_by(name, starters[name]))


def is_paused(catalog: Catalog, starter: Schedule | Trigger, mission: str) -> bool:
    return starter.suspend or catalog.missions[mission].suspend or catalog.missions[mission].cancel


def transactions(world: World, moves: Iterable[Move], redactor: Redactor) -> Iterator[Transaction]:
    """The runs come with the lane that has passed them, or not at all."""
    by_owner: dict[Ref, list[Move]] = {}
    for move in moves:
        by_owner.setdefault(move.owner, []).append(move)
    for owner, own in by_owner.items():
        status, path = world.status(owner, moved={move.mission: move.lane for move in own}), path_of(owner)
        files, expected = {path: records.encode(status)}, {path: world.state.oid(path)}
        runs = {run: move for move in own for run in move.runs}
        for run in (run for run in runs if not world.state.entry(layout.summary(run))):
            admitted = [Admitted(records.plain(runs[run].gates))] if runs[run].gates else []
            files |= queueing.files_of(run, [runs[run].runs[run], *admitted], redactor)
            expected[layout.summary(run)] = None
        what = ", ".join(runs) or (
            "a gate holds a slot back" if status.reason == HELD_BACK else "nothing to start"
        )
        yield Transaction(f"{owner}: {one_line(what, 200)}", expected, files)
