"""Carries out one action on one run: takes it, advances it, and lets it go."""

import asyncio
import os
from collections.abc import Mapping

from runner.core.errors import RunnerError
from runner.core.once import Once
from runner.git import text
from runner.mission.advance import INTERRUPTED, advance, backing_off
from runner.mission.brief import Brief, intent_of
from runner.mission.job import Facilities, Job
from runner.mission.report import report
from runner.reconcile.observer import Observer, Revision
from runner.reconcile.plan import Action
from runner.reconcile.progress import Progress
from runner.reconcile.status import Latest, path_of, status_of
from runner.reconcile.world import World
from runner.run import events, layout, opening, requests
from runner.run.budget import Purse
from runner.run.context import Run
from runner.run.halts import LeaseLost, Outage
from runner.run.holder import Holder
from runner.run.state import RunState
from runner.run.summary import Summary, summarize
from runner.spec.catalog import Ref
from runner.state import records
from runner.workspace.source import Base, Source

# Importing blocks the event loop, so the claim must be on its way to the remote first.
WARM_UP_DELAY_SECONDS = 0.005

Ending = events.RunPaused | events.RunFinished


class Executor:
    def __init__(self, observer: Observer, world: World, facilities: Facilities, progress: Progress) -> None:
        site = observer.site
        self.world = world
        self.source = Source(site.source, facilities.scratch.path)
        lease = world.catalog.settings.lease
        self.holder = Holder(
            observer.store, self.source, site.live, site.redactor, lease, progress.event, self._derive
        )
        self._observer, self._facilities, self._progress = observer, facilities, progress
        self._revisions: Once[Revision] = Once()
        self._purses: dict[str, Purse] = {}  # of the runs in hand
        self._endings: dict[str, Ending] = {}  # of those that were told to stop

    async def carry_out(self, action: Action, world: World) -> Summary | None:
        """How the run stands afterwards; None if it was left to another runner."""
        brief = None if action.ending else await self._brief(action, world)
        if brief and (missing := sorted(name for name in brief.secrets if not os.environ.get(name))):
            self._progress.notice(f"{action.run} is left to a runner that has {', '.join(missing)}.")
            return None
        run, lost = await self._take(action, world), False
        try:
            # A process may have finished the run, and died before it could push that.
            if not run.state.finished:
                ending = await self._advance(run, brief, world) if brief else action.ending
                assert ending
                _end(run, ending)
            await run.sync()
        except LeaseLost:
            lost = True
            if run.allowance.tokens:
                self._progress.notice(f"{run.id} was taken over by another runner.")
            return None
        finally:
            self._purses.pop(run.id, None)
            self._endings.pop(run.id, None)
            run.close(lost=lost)
        return summarize(run.state)

    def stop(self, run_id: str, ending: Ending) -> None:
        self._endings[run_id] = ending
        if run_id in self._purses:
            self._purses[run_id].run.stopping.set()

    async def renew(self) -> None:
        """Pushes the runs in hand. A run whose push fails finds that out by itself when its lease ends."""
        await asyncio.gather(*(purse.run.sync() for purse in self._purses.values()), return_exceptions=True)

    async def follow(self, world: World) -> None:
        """Brings the runs in hand up to date with budgets and decisions."""
        self.world = world
        for purse in list(self._purses.values()):
            decided = await self._decisions(purse.run, world)
            if purse.run.id in self._purses and purse.run.state.is_held:
                _apply(purse, world, decided)

    async def _brief(self, action: Action, world: World) -> Brief:
        summary, pinned = world.active.get(action.run), world.blueprint
        if summary and summary.revision != world.specs.commit:
            commit = summary.revision
            pinned = (
                await self._revisions.in_thread(commit, lambda: self._observer.revision(commit))
            ).blueprint
        if problem := pinned.catalog.stalled.get(Ref("Mission", action.mission)):
            advice = "Change the mission's `rerun` to start again from today's specs."
            raise RunnerError(f"The specs that {action.run} is pinned to do not load: {problem}", advice)
        brief = Brief(action.mission, pinned, world.blueprint)
        self.holder.redactor.add(os.environ.get(name, "") for name in brief.secrets)
        return brief

    async def _take(self, action: Action, world: World) -> Run:
        if action.verb != "start":
            return await opening.reopen(self.holder, world.state, world.active[action.run])
        ref, mission = Ref("Mission", action.mission), world.catalog.missions[action.mission]
        labels = world.catalog.documents[ref].labels
        started = events.RunStarted(
            ref.name, intent_of(mission), world.specs.commit, mission.goal, mission.team, labels
        )
        return opening.begin(self.holder, action.run, started, {path_of(ref): world.state.oid(path_of(ref))})

    async def _advance(self, run: Run, brief: Brief, world: World) -> Ending:
        purse = Purse(run, brief.mission.budget, brief.is_priced)
        decided = await self._decisions(run, world)
        run.emit(events.RunClaimed(self.holder.id))
        _apply(purse, world, decided)
        purse.allow(run.state.ledger.spent)
        self._purses[run.id] = purse
        if run.id in self._endings:
            run.stopping.set()
        fetching = asyncio.create_task(self._fetch_base(run))
        await asyncio.gather(run.sync(), self._warm_up(brief))
        base = await fetching
        if isinstance(base, Outage):
            return backing_off(run.state, base)
        ending = await advance(Job(run, brief, base, purse, self._facilities))
        return self._endings.get(run.id, ending) if ending is INTERRUPTED else ending

    async def _fetch_base(self, run: Run) -> Base | Outage:
        try:
            return await self.source.base(run.state.started.revision)
        except (RunnerError, OSError) as error:
            return Outage.of(error)

    async def _warm_up(self, brief: Brief) -> None:
        await asyncio.sleep(WARM_UP_DELAY_SECONDS)
        for agent in brief.agents:
            self._facilities.models.warm_up(brief.target(agent).provider)

    async def _decisions(self, run: Run, world: World) -> list[events.Decided]:
        decided = []
        for request in run.state.open_requests:
            decision = world.decisions.get(request.id)
            if decision and not requests.differences(decision.approval, run.id, request):
                await self.source.base(world.specs.commit)
                commit, author = await asyncio.to_thread(
                    text.landing, self.source.repository, world.specs.commit, decision.path
                )
                said = decision.approval
                decided.append(
                    events.Decided(
                        request.id, said.decision, author, "file", commit, said.answer, said.reason
                    )
                )
        return decided

    def _derive(self, state: RunState, summary: Summary) -> Mapping[str, bytes]:
        ref = Ref("Mission", summary.mission)
        latest = Latest(state.id, state.started.intent, summary.phase, summary.reason)
        files = {path_of(ref): records.encode(status_of(self.world.catalog, ref, latest))}
        if state.rounds or summary.phase != "Running":
            files[f"{layout.folder(state.id)}/report.md"] = report(state, summary).encode()
        return files


def _apply(purse: Purse, world: World, decided: list[events.Decided]) -> None:
    if mission := world.catalog.missions.get(purse.run.state.started.mission):
        purse.follow(mission.budget)
    for each in decided:
        requests.decide(purse.run, each)


def _end(run: Run, ending: Ending) -> None:
    if isinstance(ending, events.RunFinished):
        for request in run.state.open_requests:
            requests.decide(run, events.Decided(request.id, "withdrawn", reason="The run ended."))
    run.emit(ending)
