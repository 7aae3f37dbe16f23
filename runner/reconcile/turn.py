"""One action on one run: take it in hand, advance it, and let it go."""

import asyncio
from contextlib import suppress

from runner.core.errors import RunnerError
from runner.core.secrets import unset
from runner.mission.advance import INTERRUPTED, advance, backing_off, first_of
from runner.mission.brief import Brief, intent_of
from runner.mission.job import Job
from runner.reconcile.executor import Executor
from runner.reconcile.plan import Action
from runner.reconcile.status import path_of
from runner.run import events, opening, requests
from runner.run.budget import Purse
from runner.run.context import Run
from runner.run.halts import LeaseLost, Outage
from runner.run.summary import Summary, summarize
from runner.spec.catalog import Ref
from runner.state.store import Refused
from runner.workspace.changes import unmatched
from runner.workspace.source import Base

# Importing blocks the event loop, so the claim must be on its way to the remote first.
WARM_UP_DELAY_SECONDS = 0.005

Ending = events.RunPaused | events.RunFinished


class LeftToAnother(Exception):
    """This runner cannot work on the run. The message says why."""


class Turn:
    def __init__(self, executor: Executor, action: Action) -> None:
        self.action = action
        self._executor = executor
        self._world = executor.world
        self._purse: Purse | None = None  # while the run is claimed
        self._ordered: Ending | None = None

    async def carry_out(self) -> Summary | None:
        """How the run stands afterwards; None if another runner has it."""
        if self.action.ending:
            with suppress(Refused):
                return await self._hold(None)
            # What the remote refuses may be the steps that were never pushed. Stopping must still work.
            return await self._hold(None, adopt=False)
        brief = await self._executor.brief(self.action, self._world)
        if missing := unset(brief.secrets):
            raise LeftToAnother(f"{self.action.run} is left to a runner that has {', '.join(missing)}.")
        return await self._hold(brief)

    def stop(self, ending: Ending) -> None:
        if self._ordered in (None, INTERRUPTED):
            self._ordered = ending
        if self._purse:
            self._purse.run.stopping.set()

    async def renew(self) -> None:
        """A run whose push fails finds that out by itself, at the latest when its lease ends."""
        if self._purse:
            with suppress(LeaseLost, RunnerError):
                await self._purse.run.sync()

    async def follow(self) -> None:
        """Brings the run up to date with its budget and with decisions."""
        decided = await self._executor.decisions(self._purse.run) if self._purse else []
        if self._purse:
            self._apply(self._purse, decided)

    async def _hold(self, brief: Brief | None, *, adopt: bool = True) -> Summary | None:
        run = await self._take(adopt)
        try:
            # A process may have finished the run, and died before it could push that.
            if not run.state.finished:
                ending = await self._advance(run, brief) if brief else self.action.ending
                assert ending
                self._purse = None
                if ending is INTERRUPTED and not self._ordered:
                    raise LeaseLost
                _end(run, self._ordered if self._ordered and ending is INTERRUPTED else ending)
            await run.sync()
        except LeaseLost:
            if run.has_pushed:
                self._executor.progress.notice(f"{run.id} was taken over by another runner.")
            return None
        finally:
            self._purse = None
            run.close()
        return summarize(run.state)

    async def _take(self, adopt: bool) -> Run:
        action, world, holder = self.action, self._world, self._executor.holder
        if action.verb != "start":
            return await opening.reopen(holder, world.state, world.active[action.run], adopt=adopt)
        ref, mission = Ref("Mission", action.mission), world.catalog.missions[action.mission]
        labels, latest = world.catalog.documents[ref].labels, world.latest(ref.name)
        started = events.RunStarted(
            ref.name,
            world.next_number(ref.name),
            intent_of(mission),
            world.specs.commit,
            mission.goal,
            mission.team,
            labels,
        )
        expected = {path_of(ref): world.state.oid(path_of(ref))}
        return opening.begin(holder, action.run, started, expected, [latest.run] if latest else [])

    async def _advance(self, run: Run, brief: Brief) -> Ending:
        purse = Purse(run, brief.mission.budget, brief.is_priced)
        decided = await self._executor.decisions(run)
        run.emit(events.RunClaimed(run.holder.id))
        self._apply(purse, decided)
        purse.allow(run.state.ledger.spent)
        self._purse = purse
        if self._ordered:
            run.stopping.set()
        fetching = asyncio.create_task(self._fetch_base(run))
        try:
            await asyncio.gather(run.sync(), self._warm_up(brief))
            await first_of([fetching], run.stopping)
            base = fetching.result() if fetching.done() else None
        finally:
            fetching.cancel()
        if not isinstance(base, Base):
            return backing_off(run.state, base) if base else INTERRUPTED
        for pattern in unmatched(brief.mission.protect, base.entries) if not run.state.rounds else ():
            self._executor.progress.notice(f"{run.id}: `protect` has {pattern!r}, which matches no file.")
        return await advance(Job(run, brief, base, purse, self._executor.facilities))

    async def _fetch_base(self, run: Run) -> Base | Outage:
        try:
            return await self._executor.source.base(run.state.started.revision)
        except (RunnerError, OSError) as error:
            return Outage.of(error)

    async def _warm_up(self, brief: Brief) -> None:
        await asyncio.sleep(WARM_UP_DELAY_SECONDS)
        for agent in brief.agents:
            self._executor.facilities.models.warm_up(brief.target(agent).provider)

    def _apply(self, purse: Purse, decided: list[events.Decided]) -> None:
        if mission := self._executor.world.catalog.missions.get(self.action.mission):
            purse.follow(mission.budget)
        for each in decided:
            requests.decide(purse.run, each)


def _end(run: Run, ending: Ending) -> None:
    if isinstance(ending, events.RunFinished):
        for request in run.state.open_requests:
            requests.decide(run, events.Decided(request.id, "withdrawn", reason="The run ended."))
    run.emit(ending)
