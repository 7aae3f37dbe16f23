"""One consistent view of the specs and the state."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from runner.channels import layout as outbox_layout
from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.ids import digest
from runner.core.text import one_line, plural
from runner.forge.base import Pull
from runner.git.tree import Tree
from runner.mission.blueprint import Blueprint, Files, read_blueprint
from runner.mission.brief import intent_of, messages_of
from runner.reconcile.decisions import Decision, Filed, read_filed
from runner.reconcile.status import Lane, Latest, Status, path_of, read_statuses, status_of, stored_refs
from runner.run import ballots
from runner.run.deeds import Deed
from runner.run.events import Note, Requested
from runner.run.inbox import damaged, read_notes
from runner.run.layout import FOLLOWING, failed, summary
from runner.run.summary import Summary, read_active, read_at_hand, read_summaries
from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds.token import TOKEN
from runner.spec.layout import approval_path
from runner.spec.problems import Problem

if TYPE_CHECKING:
    from runner.history.gates import Reply


class Blocker(NamedTuple):
    why: str
    run: str | None = None  # whose end may lift it


@dataclass(frozen=True)
class World:
    branch: str  # the spec branch, as a full ref
    tips: Mapping[str, str]  # the refs of origin
    specs: Tree
    blueprint: Blueprint
    state: Tree
    statuses: dict[Ref, Status]
    active: dict[str, Summary]
    notes: dict[str, list[Note]]  # by run
    # By request:
    filed: dict[str, Filed]
    refusals: dict[str, list[Problem]]  # of a file that does not answer it
    votes: dict[str, list[Deed]] = field(default_factory=dict)
    damaged: dict[str, str] = field(default_factory=dict)  # by run, the path of a note that cannot be read
    # What `judged` adds:
    decisions: dict[str, Decision] = field(default_factory=dict)
    holdups: dict[str, str] = field(default_factory=dict)  # of a file or votes that lack authority
    pulls: dict[str, Pull] = field(default_factory=dict)
    forge_fault: RunnerError | None = None
    # What a `Gatekeeper` adds:
    replies: dict[str, "Reply"] = field(default_factory=dict)  # by question, as far as they were asked
    closed: dict[str, "Reply"] = field(default_factory=dict)  # by the request that it leaves to a person

    @property
    def is_offline(self) -> bool:
        return not self.branch

    @property
    def branch_name(self) -> str:
        return self.branch.removeprefix("refs/heads/")

    @property
    def problems(self) -> list[Problem]:
        refused = (
            each for id, problems in self.refusals.items() for each in problems if id not in self.decisions
        )
        return [*self.catalog.problems, *refused]

    @cached_property
    def requests(self) -> dict[str, tuple[Summary, Requested]]:
        return _requests(self.active)

    @property
    def listens(self) -> bool:
        """Whether something may come that moves no ref of origin or of the state."""
        is_polled = any(each.is_polled for each in self.catalog.channels.values())
        return bool(self.pulls or self.catalog.triggers or self.follows or is_polled)

    @property
    def follows(self) -> bool:
        """Whether any run follows its pull request."""
        return bool(self.state.entry(FOLLOWING))

    @cached_property
    def blockers(self) -> dict[tuple[str, ...], Blocker | None]:
        """What `ordering` has worked out so far, by `dependsOn`."""
        return {}

    @cached_property
    def lanes_by_mission(self) -> dict[str, list[Lane]]:
        lanes: dict[str, list[Lane]] = {}
        for mission, lane in (each for status in self.statuses.values() for each in status.lanes.items()):
            lanes.setdefault(mission, []).append(lane)
        return lanes

    @cached_property
    def by_lane(self) -> dict[tuple[str | None, str], list[Summary]]:
        """The unfinished runs, by Schedule and mission."""
        runs: dict[tuple[str | None, str], list[Summary]] = {}
        for run in self.active.values():
            runs.setdefault((run.schedule, run.mission), []).append(run)
        return runs

    def holdup(self, request: str) -> str | None:
        """Why a file that has landed, or the votes so far, do not decide it."""
        refused = [f"Its file has landed, but {each.cause}." for each in self.refusals.get(request, ())]
        return " ".join(filter(None, [*refused[:1], self.holdups.get(request)])) or None

    def summary(self, run: str) -> Summary:
        return self.active.get(run) or read_summaries(self.state, [run])[run]

    @property
    def catalog(self) -> Catalog:
        return self.blueprint.catalog

    @cached_property
    def refs(self) -> list[Ref]:
        return sorted(_refs(self.catalog))

    @cached_property
    def channels(self) -> list[str]:
        """The broken ones too."""
        broken = (ref.name for ref in self.catalog.stalled if ref.kind == "Channel")
        return sorted({*self.catalog.channels, *broken})

    @cached_property
    def alerting(self) -> list[str]:
        """The Queries that a pass asks."""
        is_heard = self.channels and not self.catalog.halted
        return [name for name, query in self.catalog.queries.items() if query.alert and is_heard]

    @property
    def may_alert(self) -> bool:
        """Whether any of `conditions` can hold. That spares most passes their code."""
        catalog = self.catalog
        is_watched = any(budget.alert_at for each in catalog.policies.values() for budget in each.budgets)
        return bool(self.channels and (catalog.problems or self.alerting or is_watched or self.failing))

    @cached_property
    def failing(self) -> list[Ref]:
        """The Schedules that keep failing."""
        refs = (Ref("Schedule", name) for name in self.catalog.schedules)
        return [ref for ref in refs if self.status(ref).reason == "KeepsFailing"]

    def lanes(self, ref: Ref) -> dict[str, Lane]:
        return self.statuses[ref].lanes if ref in self.statuses else {}

    def is_failing(self, schedule: str, mission: str) -> bool:
        """Whether its latest runs have all failed, with no change of the specs since."""
        lane, most = (
            self.lanes(Ref("Schedule", schedule)).get(mission),
            self.catalog.schedules[schedule].max_failures,
        )
        if not lane or lane.counted < most or not self.state.entry(failed(schedule, mission)):
            return False
        runs = read_at_hand(self.state, last := lane.runs[-most:]).values()
        if len(runs) < len(last) and self.state.lacking(map(summary, last)):
            return self.statuses[Ref("Schedule", schedule)].reason == "KeepsFailing"
        return lane.spec == spec_digest(self.catalog, schedule, mission) and all(
            run.phase == "Failed" for run in runs
        )

    def latest(self, mission: str) -> Latest | None:
        status = self.statuses.get(Ref("Mission", mission))
        return status.latest if status else None

    def next_number(self, mission: str) -> int:
        latest = self.latest(mission)
        return latest.number + 1 if latest else 1

    def change_of(self, name: str) -> str | None:
        """Why the mission's latest run does not stand for it."""
        latest, intent = self.latest(name), intent_of(self.catalog.missions[name])
        if latest is None:
            return "the mission is new"
        if changed := [
            field for field in intent | latest.intent if intent.get(field) != latest.intent.get(field)
        ]:
            return f"{' and '.join(changed)} changed"
        # The change that superseded it was taken back before its successor started.
        return f"{latest.run} was superseded" if latest.reason == "Superseded" else None

    def has_new_messages(self, name: str) -> bool:
        """In its spec, for its latest run."""
        latest, messages = self.latest(name), messages_of(self.catalog.missions[name])
        return any(
            latest and each.note not in latest.messages and self.may_reopen(self.summary(latest.run))
            for each in messages
        )

    def lost_owner(self, run: Summary) -> Ref | None:
        """The Schedule, Trigger or Token that started it, if that is gone."""
        names = {"Schedule": run.schedule, "Trigger": run.trigger, "Token": run.labels.get(TOKEN)}
        owners = (Ref(kind, name or "") for kind, name in names.items())
        return next((owner for owner in owners if owner.name and not self.catalog.file_of(owner)), None)

    def is_one_at_a_time(self, run: Summary) -> bool:
        schedule = self.catalog.schedules.get(run.schedule or "")
        return bool(schedule and schedule.concurrency_policy != "Allow")

    def rival(self, ended: Summary) -> str | None:
        """The run of its Schedule that must end before this one may go on."""
        others = self.by_lane.get((ended.schedule, ended.mission)) if self.is_one_at_a_time(ended) else None
        return others[0].run if others else None

    def may_reopen(self, run: Summary) -> bool:
        return not self.obstacle_to_reopening(run)

    def obstacle_to_reopening(self, run: Summary) -> str | None:
        mission, latest = self.catalog.missions.get(run.mission), self.latest(run.mission)
        if run.phase == "Cancelled":
            return "it was cancelled"
        if mission is None or mission.cancel:
            return f"the mission {run.mission} is deleted, cancelled or invalid"
        if owner := self.lost_owner(run):
            return f"the {owner} was deleted"
        if not run.key and (not latest or latest.run != run.run or self.change_of(run.mission)):
            return "the mission has changed since, and only its latest run can go on"
        return None if run.has_files(clock.later(0)) else "its files are no longer kept"

    def status(self, ref: Ref, api: str | None = None, moved: Mapping[str, Lane] = {}) -> Status:
        """As it should be stored now, or once those lanes have moved."""
        latest, lanes, trouble = self.latest(ref.name) if ref.kind == "Mission" else None, self.lanes(ref), ""
        if lanes and ref not in self.catalog.stalled:
            starter = (self.catalog.schedules if ref.kind == "Schedule" else self.catalog.triggers)[ref.name]
            # An item that comes back is new again.
            lanes = {
                each: lanes[each] for each in self.catalog.started_by(ref.name, starter) if each in lanes
            }
            trouble = self._trouble(ref.name, lanes) if ref.kind == "Schedule" else ""
        return status_of(self.catalog, ref, latest, api, {**lanes, **moved}, trouble)

    def _trouble(self, schedule: str, lanes: dict[str, Lane]) -> str:
        if not (
            failing := [lane.runs[-1] for each, lane in lanes.items() if self.is_failing(schedule, each)]
        ):
            return ""
        times = plural(self.catalog.schedules[schedule].max_failures, "failure")
        what = (
            "It starts" if len(failing) == len(lanes) else f"{plural(len(failing), 'item')} of it will start"
        )
        return (
            f"{what} no more after {times} in a row: see {one_line(', '.join(failing), 300)}. "
            f"Change the mission, or mend the cause and run `runner trigger {schedule}`."
        )

    @property
    def wires(self) -> dict[str, str]:
        """What `api: auto` found, for the providers that have not changed since."""
        return {
            ref.name: status.api
            for ref, status in self.statuses.items()
            if status.api and status.spec_hash == self.status(ref).spec_hash
        }


def assemble(branch: str, tips: Mapping[str, str], specs: Tree, blueprint: Blueprint, state: Tree) -> World:
    catalog, active = blueprint.catalog, read_active(state)
    refs = {*_refs(catalog), *(Ref("Mission", run.mission) for run in active.values() if not run.key)}
    requests, root = _requests(active), blueprint.root
    specs.read(approval_path(root, id) for id in requests)  # in one fetch
    read = {id: read_filed(specs, root, run.run, request) for id, (run, request) in requests.items()}
    filed = {id: each for id, each in read.items() if isinstance(each, Filed)}
    refusals = {id: each for id, each in read.items() if each and isinstance(each, list)}
    if standings := [*map(outbox_layout.standing, state.entries(outbox_layout.OUTBOX))]:
        state.read([*standings, *map(path_of, refs)])  # in one fetch
    statuses, notes = read_statuses(state, refs), read_notes(state)
    votes = ballots.read(state, (request for _, request in requests.values()))
    return World(
        branch, tips, specs, blueprint, state, statuses, active, notes, filed, refusals, votes, damaged(state)
    )


def spec_digest(catalog: Catalog, schedule: str, mission: str) -> str:
    """Of a Schedule with all that one of its runs is made of."""
    spec = catalog.missions[mission]
    parts = [
        spec,
        catalog.teams.get(spec.team or ""),
        *(seat.agent for seat in catalog.seats_of(spec)),
        *catalog.servers_of(spec).values(),
        *catalog.tools_of(spec).values(),
    ]
    written = [each.model_dump(mode="json", exclude_defaults=True) for each in parts if each]
    return digest([catalog.schedules[schedule].max_failures, written])[-12:]


def _refs(catalog: Catalog) -> set[Ref]:
    """All that has a status: the specs, and the items that start by themselves."""
    items = (Ref("Mission", name) for name, mission in catalog.missions.items() if mission.start == "onMerge")
    return {*catalog.documents, *catalog.stalled, *items}


def _requests(active: dict[str, Summary]) -> dict[str, tuple[Summary, Requested]]:
    return {each.id: (run, each) for run in active.values() for each in run.requests if each.is_known}


def with_memory(blueprint: Blueprint, files: Files, state: Tree) -> Blueprint:
    """A file that cannot be parsed counts as defining what it last defined."""
    last_defined: dict[str, list[Ref]] = {}
    if blueprint.doubtful:
        for ref, status in read_statuses(state, stored_refs(state)).items():
            if status.file in blueprint.doubtful:
                last_defined.setdefault(status.file, []).append(ref)
    return read_blueprint(files, last_defined) if last_defined else blueprint
