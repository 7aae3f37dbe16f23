"""Looking at specs, runs and requests. Nothing here changes anything."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from runner.core import clock
from runner.core.errors import UsageError
from runner.mission.blueprint import read_blueprint
from runner.mission.report import report
from runner.reconcile.files import WorkTree
from runner.reconcile.judging import presumed
from runner.reconcile.observer import Observer
from runner.reconcile.offline import recall
from runner.reconcile.plan import Action, plan
from runner.reconcile.site import Site
from runner.reconcile.world import World, assemble, with_memory
from runner.run import layout, segments
from runner.run.events import Event
from runner.run.journal import BrokenJournal
from runner.run.summary import Summary, read_summaries, summarize
from runner.spec.problems import did_you_mean
from runner.state import records

LOCAL_POLL_SECONDS = 0.2
REMOTE_POLL_SECONDS = 3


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


@dataclass(frozen=True)
class Account:
    report: str
    details: dict[str, object]


def look(site: Site, *, offline: bool = False) -> World:
    return presumed(recall(site)) if offline else Observer(site).observe()


def age_seconds(site: Site, world: World) -> float:
    """How long ago this state was written."""
    return max(0, (clock.now() - site.origin.repository.commit_time(world.state.commit)).total_seconds())


def with_work_tree(site: Site, world: World) -> World:
    """The world as it would be if the work tree's specs were merged."""
    files = WorkTree(site.checkout)
    blueprint = with_memory(read_blueprint(files), files, world.state)
    return replace(
        assemble(world.branch, world.tips, world.specs, blueprint, world.state), decisions=world.decisions
    )


def preview(site: Site, world: World) -> list[Action]:
    return plan(world, clock.now(), site.live.dead())


def statuses(site: Site, world: World) -> list[StatusRow]:
    """Missions first."""
    due = {action.mission: action for action in preview(site, world) if action.verb != "wait"}
    current = [world.status(ref) for ref in sorted(world.refs, key=lambda ref: ref.kind != "Mission")]
    runs = read_summaries(world.state, [status.latest.run for status in current if status.latest])
    rows = []
    for status in current:
        row = (status.kind, status.name, status.phase, status.reason)
        run = runs[status.latest.run] if status.latest else None
        action = due.get(status.name) if status.kind == "Mission" else None
        message = f"The next pass {action.verb}s {action.run}, since {action.why}." if action else ""
        if action and action.verb == "start":
            rows.append(StatusRow(status.kind, status.name, "Pending", "NotStarted", None, message))
        elif run:
            if run.retry_at or not action:
                message = run.message
            rows.append(StatusRow(*row, run.run, status.message or message, run.cost_usd, run.branch))
        else:
            rows.append(StatusRow(*row, None, status.message))
    return rows


def find_run(world: World, name: str) -> Summary:
    """By its id, or by the name of the mission whose latest run it is."""
    latest = world.latest(name)
    found = read_summaries(world.state, [name, latest.run] if latest else [name])
    if not found:
        known = [status.latest.run for status in world.statuses.values() if status.latest]
        if name in world.catalog.missions:
            raise UsageError(
                f"The mission {name} has not run yet.", "`runner reconcile` starts it, or says why not."
            )
        raise UsageError(
            f"There is no run {name!r}.", did_you_mean(name, known, "`runner status` lists runs.")
        )
    return found.get(name) or next(iter(found.values()))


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
        is_held = any(action.held for action in preview(site, world) if action.run == run.run)
        for _ in range(round(REMOTE_POLL_SECONDS / LOCAL_POLL_SECONDS)):
            _catch_up(site, run, stored)
            yield from stored.events[shown:]
            shown = max(shown, len(stored.events))
            if not (is_held and stored.state.is_held):
                return
            time.sleep(LOCAL_POLL_SECONDS)


def _catch_up(site: Site, run: Summary, stored: segments.Stored) -> None:
    if run.lease:
        with suppress(BrokenJournal):
            list(stored.extend(site.live.lines(run.lease.holder, run.run)))
