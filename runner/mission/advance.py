"""Takes a run's steps, side by side where it can, until it finishes or must wait."""

import asyncio
from collections.abc import Collection
from dataclasses import replace

from runner.core import clock
from runner.mission import (
    answering,
    branches,
    checking,
    delivery,
    inputs,
    learning,
    planning,
    reviewing,
    steps,
    working,
)
from runner.mission.copies import copy_of
from runner.mission.job import Job
from runner.run import events
from runner.run.context import Run
from runner.run.events import RunFinished, RunPaused
from runner.run.halts import Failure, LeaseLost, Outage, Parked, Postponed, Stopping
from runner.run.opening import abandon_calls
from runner.run.settling import observe_all
from runner.run.state import RESUMED, RunState
from runner.run.waits import WAITS

# Time for calls in flight, which are paid for anyway. GitHub Actions kills a job 7.5 s after SIGINT.
GRACE_SECONDS = 3
FIRST_BACK_OFF_SECONDS = 60
LONGEST_BACK_OFF_SECONDS = 3600
INTERRUPTED = RunPaused("Pending", "Interrupted", "The runner stopped; the next pass goes on from here.")

Halt = Parked | Postponed | Outage | Stopping


async def advance(job: Job) -> RunPaused | RunFinished:
    try:
        while not (ending := await _work(job)):
            job.purse.ask_for_time()
    except (Parked, Postponed) as halt:
        ending = pause(job.state, [halt])
    except Failure as failure:
        ending = RunFinished("Failed", failure.reason, failure.message)
    finally:
        await job.kept.close()
    await learning.learn(job, ending)
    await answering.explain(job, ending)
    return ending


async def _work(job: Job) -> RunPaused | RunFinished | None:
    """None if a budget's time ran out."""
    running: dict[steps.Step, asyncio.Task[Halt | None]] = {}
    try:
        return await _take_steps(job, running)
    finally:
        for task in running.values():
            task.cancel()
        await asyncio.gather(*running.values(), *job.run.performing, return_exceptions=True)
        abandon_calls(job.run, "The runner stopped during this call.")
        observe_all(job.run)


def backing_off(state: RunState, outage: Outage) -> RunPaused:
    # The first time, whoever mends the cause may try again at once.
    back_off = FIRST_BACK_OFF_SECONDS * 2 ** (state.outages - 1) if state.outages else 0
    seconds = min(max(back_off, outage.retry_after or 0), LONGEST_BACK_OFF_SECONDS)
    retry_at = clock.later(seconds)
    return RunPaused("Waiting", outage.reason, outage.message, retry_at)


async def _take_steps(
    job: Job, running: dict[steps.Step, asyncio.Task[Halt | None]]
) -> RunPaused | RunFinished | None:
    run, team = job.run, job.brief.team
    halts: dict[steps.Step, Halt] = {}
    while not run.stopping.is_set():
        has_time = await job.purse.buy_time()
        halts = {step: halt for step, halt in halts.items() if not _is_over(halt, run)}
        run.decided.clear()
        wanted = job.agenda(job.state, job.brief)
        if isinstance(wanted, RunFinished):
            return wanted
        if not has_time:
            return None
        for step in wanted:
            # A message may come during the checks or the review. Their verdict belongs to their own round.
            if running and isinstance(step, steps.StartRound):
                break
            if (
                step not in running
                and step not in halts
                and len(running) < (team.max_parallel if team else 1)
            ):
                running[step] = asyncio.create_task(take(job, step))
        if not running:
            return pause(job.state, halts.values())
        await first_of(running.values(), run.decided, run.stopping, timeout=job.purse.seconds_allowed())
        for step in [step for step, task in running.items() if task.done()]:
            if halt := running.pop(step).result():
                halts[step] = halt
    if running:
        await asyncio.wait(running.values(), timeout=GRACE_SECONDS)
    return INTERRUPTED


async def take(job: Job, step: steps.Step) -> Halt | None:
    try:
        match step:
            case steps.StartRound():
                await _start_round(job)
            case steps.Plan():
                await planning.plan(job)
            case steps.Work():
                await working.work(job, step.subtask)
            case steps.Check():
                await checking.check(job)
            case steps.Review():
                await reviewing.review(job)
            case steps.Deliver():
                await delivery.deliver(job)
    except (Parked, Postponed, Outage, Stopping) as halt:
        return halt
    except (Failure, LeaseLost):
        raise
    except Exception as error:
        # One run's trouble, a full disk or a fault of ours, must not keep the others from their work.
        return Outage.of(error)
    return None


async def _start_round(job: Job) -> None:
    state, mission = job.state, job.brief.mission
    inputs.ask_for_missing(job.run, mission)
    # So that nobody works on files that are known to be out of date.
    if (state.round.delivered if state.rounds else mission.deliver.branch) and (
        branch := branches.result_branch(job)
    ):
        await branches.catch_up(job, await branches.survey(job, branch))
    if not state.rounds and mission.scaffold:
        from runner.mission.knowledge import scaffolding

        await scaffolding.seed(job)
    if not state.rounds and mission.workspace.setup:
        # A set-up that fails should do so before any money is spent.
        async with await copy_of(job, {}) as copy:
            await copy.folder()
    job.run.emit(events.RoundStarted())


async def first_of(
    tasks: Collection[asyncio.Task[object]], *signals: asyncio.Event, timeout: float | None = None
) -> None:
    waits = [asyncio.create_task(signal.wait()) for signal in signals]
    try:
        await asyncio.wait([*tasks, *waits], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()


def _is_over(halt: Halt, run: Run) -> bool:
    if isinstance(halt, Parked):
        return run.state.requests[halt.request].decided is not None
    return isinstance(halt, Postponed) and run.decided.is_set()


def pause(state: RunState, halts: Collection[Halt]) -> RunPaused:
    for outage in (halt for halt in halts if isinstance(halt, Outage)):
        return backing_off(state, outage)
    later = [halt.pause for halt in halts if isinstance(halt, Postponed)]
    if waits := state.open_requests:
        reason = WAITS[waits[0].type].reason
        later.insert(0, RunPaused("Waiting", reason, f"Waits for {', '.join(each.id for each in waits)}."))
    wake_at = min((each.wake_at for each in later if each.wake_at), default=None)
    needs = min((each.needs for each in later if each.needs), key=lambda each: each.tokens, default=None)
    return replace(later[0], wake_at=wake_at, needs=needs) if later else RESUMED
