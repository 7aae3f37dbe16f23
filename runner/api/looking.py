"""Looking at specs, runs and requests. Nothing here changes anything."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from runner.core import clock
from runner.core.errors import UsageError
from runner.core.text import one_line
from runner.mission.blueprint import read_blueprint
from runner.mission.report import report
from runner.reconcile import schedules
from runner.reconcile.files import WorkTree
from runner.reconcile.gating import Gatekeeper
from runner.reconcile.observer import Observer
from runner.reconcile.plan import Action, is_held, plan
from runner.reconcile.site import Site
from runner.reconcile.world import World, assemble, with_memory
from runner.run import layout, segments
from runner.run.events import Event
from runner.run.journal import BrokenJournal
from runner.run.summary import Summary, read_summaries, summarize
from runner.spec.catalog import Ref
from runner.spec.missions import STARTERS
from runner.spec.problems import did_you_mean
from runner.state import records

LOCAL_POLL_SECONDS = 0.2
REMOTE_POLL_SECONDS = 3


@dataclass(frozen=True)
class Account:
    report: str
    details: dict[str, object]


def with_work_tree(site: Site, world: World) -> World:
    """The world as it would be if the work tree's specs were merged."""
    files = WorkTree(site.checkout)
    blueprint = with_memory(read_blueprint(files), files, world.state)
    return replace(
        assemble(world.branch, world.tips, world.specs, blueprint, world.state),
        decisions=world.decisions,
        holdups=world.holdups,
        replies=world.replies,
    )


def preview(site: Site, world: World) -> list[Action]:
    """With the slots that are due. What a forge would bring is not known without asking it."""
    now, gatekeeper = clock.now(), Gatekeeper(Observer(site))
    actions = plan(gatekeeper.on_plans(world), now, site.live.dead())
    for move in schedules.moves(world, now, now):
        gated = gatekeeper.on_slot(world, move)
        actions += (
            Action("start", move.mission, run, f"a slot of {move.owner} is due")
            if gated.runs
            else Action("wait", move.mission, run, str(gated.gates[-1]))
            for run in move.runs
        )
    return actions


def latest_runs(world: World, name: str) -> list[str]:
    """Of a Mission, a Schedule or a Trigger: one for each item, and the latest submission."""
    lanes = [lane for kind in STARTERS for lane in world.lanes(Ref(kind, name)).values()]
    lanes += (lane for each in world.catalog.members(name) for lane in world.lanes_by_mission.get(each, ()))
    members = (latest.run for each in world.catalog.members(name) or [name] if (latest := world.latest(each)))
    submitted = world.state.read(map(layout.submitted, {name, *world.catalog.members(name)})).values()
    return [
        *members,
        *(run for lane in lanes for run in lane.runs[-1:]),
        *(each.decode().strip() for each in submitted),
    ]


def find_run(world: World, name: str) -> Summary:
    """By its id, or by the name of a spec whose latest run it is."""
    found = read_summaries(world.state, [name]) or read_summaries(world.state, latest_runs(world, name))
    if len({run.mission for run in found.values()}) > 1:
        raise UsageError(f"{name} has a run for each item.", f"Name one: {one_line(', '.join(found), 500)}")
    if found:
        return max(found.values(), key=lambda run: run.started_at)
    if name in {
        *world.catalog.missions,
        *world.catalog.schedules,
        *world.catalog.triggers,
    } or world.catalog.members(name):
        advice = "`runner status` says when it will, or why not. `suspend: true` in its spec holds it back."
        raise UsageError(f"{name} has not run yet.", advice)
    known = [*world.active, *(status.latest.run for status in world.statuses.values() if status.latest)]
    raise UsageError(f"There is no run {name!r}.", did_you_mean(name, known, "`runner status` lists runs."))


def history(site: Site, world: World, run: Summary) -> segments.Stored:
    """The run's journal, with the steps that a runner on this machine has not pushed yet."""
    stored = segments.load(world.state, run)
    _catch_up(site, run, stored)
    return stored


def account(site: Site, world: World, name: str) -> Account:
    run = find_run(world, name)
    state = history(site, world, run).state
    summary = summarize(state, run.lease)
    rounds = [
        {
            "subtasks": [subtask.model_dump(by_alias=True) for subtask in each.plan or []],
            "checks": each.checks or [],
            "review": each.review,
        }
        for each in state.rounds
    ]
    details = {
        "goal": state.started.goal,
        "answer": state.finished.answer if state.finished else "",
        "inputs": state.started.inputs,
        "event": state.started.event,
        "output": state.output,
        "files": state.delivered.files if state.delivered else [],
        "artifacts": [layout.artifact(run.run, path) for path in state.delivered.artifacts]
        if state.delivered
        else [],
        "rounds": rounds,
    }
    return Account(report(state, summary), records.plain(summary) | details)


def follow(site: Site, name: str) -> Iterator[Event]:
    """Each event as it happens, until no runner is working on the run."""
    observer, shown, loaded = Observer(site), 0, None
    while True:
        world = observer.observe()
        run = find_run(world, name)
        if run != loaded:
            stored, loaded = segments.load(world.state, run), run
        is_taken = is_held(run, clock.now(), site.live.dead())
        for _ in range(round(REMOTE_POLL_SECONDS / LOCAL_POLL_SECONDS)):
            _catch_up(site, run, stored)
            yield from stored.events[shown:]
            shown = max(shown, len(stored.events))
            if not (is_taken and stored.state.is_held):
                return
            time.sleep(LOCAL_POLL_SECONDS)


def _catch_up(site: Site, run: Summary, stored: segments.Stored) -> None:
    if run.lease:
        with suppress(BrokenJournal):
            list(stored.extend(site.live.lines(run.lease.holder, run.run)))
