"""One action on one run: take it in hand, advance it, and let it go."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from runner.core.batch import GATHERING_SECONDS
from runner.core.errors import RunnerError
from runner.forge.base import NoToken
from runner.mission import secrets
from runner.mission.advance import INTERRUPTED, advance, backing_off, first_of
from runner.mission.brief import Brief, messages_of, start_of
from runner.mission.ending import Ending, end, ordered_ending
from runner.mission.job import Job
from runner.mission.opening import open_workspace
from runner.mission.outside import errands
from runner.reconcile import ordering
from runner.reconcile.executor import Executor
from runner.reconcile.judging import objection
from runner.reconcile.plan import Action, is_urgent
from runner.reconcile.status import path_of
from runner.run import events, inbox, opening, requests, settling
from runner.run.budget import Purse
from runner.run.context import Run
from runner.run.halts import Failure, LeaseLost, Outage
from runner.run.spending import is_unbounded, shared_budgets
from runner.run.state import QUEUED, RESUMED
from runner.run.summary import Summary, summarize
from runner.spec.catalog import Ref
from runner.state.store import Refused
from runner.workspace.changes import unmatched
from runner.workspace.source import Base

# Importing blocks the event loop, so the claim must be on its way to the remote first.
WARM_UP_DELAY_SECONDS = 0.01


class LeftToAnother(Exception):
    """This runner cannot work on the run. The message says why."""


class Turn:
    def __init__(self, executor: Executor, action: Action, notes: Sequence[events.Note] = ()) -> None:
        """`notes` are taken in after those of the run's inbox."""
        self.action = action
        self._executor = executor
        self._world = executor.world
        self._notes = notes
        self._purse: Purse | None = None  # while the run is claimed
        self._ordered: Ending | None = None
        self._brief: Brief | None = None

    async def carry_out(self) -> Summary | None:
        """How the run stands afterwards; None if another runner has it, or if there was nothing to do."""
        if not self.action.advances:
            with suppress(Refused):
                return await self._hold(None)
            # What the remote refuses may be the steps that were never pushed. Stopping must still work.
            return await self._hold(None, adopt=False)
        self._brief = brief = await self._executor.brief(self.action, self._world)
        if missing := await secrets.unlock(brief, self._executor.holder.redactor):
            left = f"{self.action.run} is left to a runner that has {', '.join(missing)}."
            raise LeftToAnother(f"{left} {secrets.explained(missing)}")
        if brief.mission.forge or brief.mission.follow_up:
            try:
                await asyncio.to_thread(self._executor.surroundings(brief).forge)
            except NoToken as error:
                raise self._left(error) from error
        if (workspace := brief.mission.workspace).image:
            try:
                await self._executor.facilities.sandboxes.get(brief.live.catalog.settings, workspace)
            except RunnerError as error:
                raise self._left(error) from error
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

    def follow(self) -> None:
        """Brings a claimed run up to date with its notes, its budgets and decisions."""
        if not (purse := self._purse):
            return
        run, catalog = purse.run, self._executor.world.catalog
        inbox.take_in(run, self._executor.world.notes.get(run.id, ()))
        is_in_doubt = catalog.halted or is_unbounded(catalog, run.state.started)
        if (mission := catalog.missions.get(self.action.mission)) and not is_in_doubt:
            inbox.take_in(run, messages_of(mission))
            purse.follow(mission.budget, shared_budgets(catalog, run.state.started))
            self._take_decisions(run, run.state.open_requests)
        if ordered_ending(run.state) or (self._brief and secrets.breach(self._brief, catalog)):
            # The order itself is read again at the end, since another may undo it.
            self.stop(INTERRUPTED)

    def _left(self, lack: RunnerError) -> LeftToAnother:
        return LeftToAnother(f"{self.action.run} is left to another runner. {lack.cause} {lack.suggestion}")

    async def _hold(self, brief: Brief | None, *, adopt: bool = True) -> Summary | None:
        run = await self._take(adopt)
        was_over = bool(run.state.finished)
        try:
            inbox.drop_repeated(run, self._world.notes.get(run.id, ()))
            inbox.take_in(run, [*self._world.notes.get(run.id, ()), *self._notes])
            if self.action.verb == "reopen":
                inbox.take_in(run, messages_of(self._world.catalog.missions[self.action.mission]))
                run.emit(events.Reopened())
            self._take_decisions(run, [each for each in run.state.open_requests if is_urgent(each)])
            if brief and await errands.are_quiet(run, brief):
                return None
            # A process may have finished the run, and died before it could push that.
            if not run.state.finished:
                is_free = brief and not ordered_ending(run.state)
                ending = await self._advance(run, brief) if brief and is_free else None
                self._purse = None
                end(run, ending or self._imposed(run))
            await run.sync()
            if not was_over and errands.are_left_behind(run.state):
                await self._call_off(run)
        except LeaseLost:
            if run.has_pushed:
                self._executor.progress.notice(f"{run.id} was taken over by another runner.")
                await inbox.post_receipts(run.holder.store, run.id, run.unpushed)
            return None
        finally:
            self._purse = None
            run.close()
        return summarize(run.state)

    async def _call_off(self, run: Run) -> None:
        """The run has ended whatever comes of this."""
        notice = self._executor.progress.notice
        try:
            brief = await self._executor.brief(self.action, self._world)
            await secrets.unlock(brief, run.holder.redactor)
            for outcome in await errands.call_off(run, brief):
                notice(outcome)
        except RunnerError as error:
            notice(f"The remote tasks of {run.id} could not be cancelled, and may go on. {error.cause}")

    def _imposed(self, run: Run) -> Ending:
        """How a run stands that did not stop by itself. To finish it outranks pausing it."""
        is_queued = run.state.started.key and not run.state.rounds
        endings = [
            ordered_ending(run.state),
            self.action.ending or self._ordered,
            QUEUED if is_queued else RESUMED,
        ]
        return max(filter(None, endings), key=lambda ending: isinstance(ending, events.RunFinished))

    async def _take(self, adopt: bool) -> Run:
        action, world, holder = self.action, self._world, self._executor.holder
        ref = Ref("Mission", action.mission)
        status = {path_of(ref): world.state.oid(path_of(ref))}
        if action.verb != "start":
            summary = world.summary(action.run)
            # A run comes back to life only while no other has taken its place.
            expected = status if action.verb in ("retry", "reopen") and not summary.key else {}
            return await opening.reopen(holder, world.state, summary, expected, adopt=adopt)
        started = replace(
            start_of(world.catalog, ref.name, world.specs.commit), number=world.next_number(ref.name)
        )
        return opening.begin(holder, action.run, started, status)

    async def _advance(self, run: Run, brief: Brief) -> Ending | None:
        """None if it was told to stop."""
        executor = self._executor
        run.catalogs = lambda: [brief.pinned.catalog, executor.world.catalog]
        run.objection = lambda request: objection(executor.world, run.state, request)
        run.emit(events.RunClaimed(run.holder.id))
        self._purse = purse = Purse(run, brief.mission.budget, brief.is_priced)
        self.follow()
        purse.allow(events.Spend())
        if self._ordered:
            run.stopping.set()
        fetching = asyncio.create_task(self._fetch_base(run, brief))
        try:
            await asyncio.gather(run.sync(), self._warm_up(brief))
            await first_of([fetching], run.stopping)
            base = fetching.result() if fetching.done() else None
        finally:
            fetching.cancel()
        if isinstance(base, Outage):
            return backing_off(run.state, base)
        if isinstance(base, Failure):
            return events.RunFinished("Failed", base.reason, base.message)
        ending: Ending = INTERRUPTED
        if base:
            for pattern in unmatched(brief.mission.protect, base.entries) if not run.state.rounds else ():
                executor.progress.notice(f"{run.id}: `protect` has {pattern!r}, which matches no file.")
            await executor.stagger()
            ending = await advance(
                Job(run, brief, base, purse, executor.facilities, executor.surroundings(brief))
            )
        if ending is INTERRUPTED and not self._ordered:
            raise LeaseLost
        return None if ending is INTERRUPTED else ending

    async def _fetch_base(self, run: Run, brief: Brief) -> Base | Outage | Failure:
        world, needed = self._world, brief.mission.depends_on
        try:
            if needed and run.state.upstream is None:
                run.emit(events.UpstreamRead(await asyncio.to_thread(ordering.results_of, world, needed)))
            return await open_workspace(run, brief.mission, world.branch_name, self._executor.root)
        except (Outage, Failure) as halt:
            return halt
        except (RunnerError, OSError) as error:
            return Outage.of(error)

    async def _warm_up(self, brief: Brief) -> None:
        await asyncio.sleep(2 * GATHERING_SECONDS)  # ends only once all the claims are submitted
        await asyncio.sleep(WARM_UP_DELAY_SECONDS)
        for agent in (agent for seat in brief.seats for agent in seat.variants[:1]):
            self._executor.facilities.models.warm_up(brief.target(agent).provider)
        brief.pinned.prompts.warm_up(
            "system", "mission", "settled", "files", "plan" if brief.team else "work"
        )

    def _take_decisions(self, run: Run, open_requests: list[events.Requested]) -> None:
        """They were judged by what run.yaml shows. The journal is the truth."""
        for request in open_requests:
            found = self._executor.world.decisions.get(request.id)
            if found and found.request == request:
                requests.decide(run, found.decided)
        settling.settle_decided(run)
