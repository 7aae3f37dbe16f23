"""What a watch prints: only what is new."""

import asyncio
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from runner.api.previewing import Preview
from runner.api.standing import held_back
from runner.api.validating import Validation
from runner.api.watching.loop import Watch
from runner.api.watching.resting import Rest
from runner.cli import output, progress, summary
from runner.cli.running import SEE_APPROVALS, standing
from runner.cli.specs import print_plan
from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.text import one_line, plural
from runner.git.checkout import Checkout
from runner.mission.outside import errands
from runner.reconcile.progress import Progress
from runner.reconcile.reconciler import Outcome
from runner.reconcile.world import World
from runner.run import events
from runner.run.state import RunState
from runner.run.summary import Summary


def watch(
    *,
    poll_seconds: float,
    max_seconds: float | None,
    retry_now: bool,
    is_supervised: bool,
    engine: str,
    teams: list[str],
) -> None:
    checkout = Checkout(Path.cwd())
    loop = Watch(
        checkout,
        Quiet(),
        poll_seconds=poll_seconds,
        max_seconds=max_seconds,
        retry_now=retry_now,
        is_supervised=is_supervised,
        engine=engine,
        teams=teams,
    )
    asyncio.run(loop.run())


class Quiet:
    def __init__(self) -> None:
        # What the last pass had to say, and what this one has. A thing that stops and returns is new again.
        self._said: set[Hashable] = set()
        self._saying: set[Hashable] = set()
        self._faults: dict[str, tuple[RunnerError, datetime]] = {}  # by what failed, and since when
        self._backing_off: set[str] = set()

    @contextmanager
    def passing(self) -> Iterator[Progress]:
        with progress.shown() as shown:
            yield _Sifted(shown, self._is_new, self._backing_off)

    def passed(self, outcome: Outcome) -> None:
        world, runs = outcome.world, outcome.advanced | outcome.world.active
        output.problems(each for each in world.problems if self._is_new(str(each)))
        self._tell_of(outcome.errors)
        shown = [run for run in runs.values() if run.run not in outcome.errors | outcome.left]
        changed = [run for run in shown if self._is_new(_gist(run, world))]
        for run in changed:
            output.result(standing(run, world))
        for line in filter(self._is_new, held_back(world)):
            output.result(line)
        if any(run.requests for run in changed):
            output.note(SEE_APPROVALS)
        if changed and outcome.advanced:
            summary.write(outcome)
        self._backing_off = {run.run for run in world.active.values() if run.retry_at}
        self._said, self._saying = self._saying, set()

    def resting(self, world: World, rest: Rest) -> None:
        if self._is_new(waiting := _waiting(world, rest)):
            output.note(waiting)

    def failed(self, error: RunnerError) -> None:
        self._tell_of({name: fault for name, (fault, _) in self._faults.items()} | {"observing": error})

    def saved(self, files: list[str], found: Validation) -> None:
        verdict = plural(len(found.problems), "problem") if found.problems else "the specs are valid"
        output.result(f"Changed {one_line(', '.join(files))}: {verdict}.")
        for notice in found.notices:
            output.note(notice)
        output.problems(found.problems)

    def planned(self, preview: Preview) -> None:
        print_plan(preview)

    def notice(self, text: str) -> None:
        output.note(text)

    def _is_new(self, thing: Hashable) -> bool:
        is_new = thing not in self._said and thing not in self._saying
        self._saying.add(thing)
        return is_new

    def _tell_of(self, errors: dict[str, RunnerError]) -> None:
        for name in self._faults.keys() - errors.keys():
            error, since = self._faults.pop(name)
            lasted = clock.format_duration(max(0, round((clock.now() - since).total_seconds())))
            output.note(f"Working again after {lasted}. The fault was: {one_line(error.cause)}")
        for name, error in errors.items():
            before, since = self._faults.get(name, (None, clock.now()))
            self._faults[name] = error, since
            if not before or _plain(before.cause) != _plain(error.cause):
                output.error(error)
                output.note("  The watch goes on, and tries again.")


@dataclass(frozen=True)
class _Sifted:
    """The progress of a pass, without what an earlier one has said."""

    shown: Progress
    is_new: Callable[[str], bool]
    backing_off: set[str]

    def event(self, state: RunState, event: events.Event) -> None:
        match event.data if state.id in self.backing_off else None:
            case events.ModelFailed() | events.RunPaused(retry_at=str()):
                return
            case events.ModelReplied():
                self.backing_off.remove(state.id)
                self.shown.notice(f"{state.id}: its provider answers again.")
        self.shown.event(state, event)

    def notice(self, text: str) -> None:
        if self.is_new(text):
            self.shown.notice(text)


def _gist(run: Summary, world: World) -> Hashable:
    """How it stands, without the costs and times that each push changes."""
    asks = [(each.id, world.holdups.get(each.id)) for each in run.requests]
    return run.run, run.phase, run.reason, run.finished_at, _plain(run.message), *asks


def _plain(text: str) -> str:
    """Without the times, ports and ids in which two reports of one fault differ."""
    return re.sub(r"\w*\d\w*", "", text)


def _waiting(world: World, rest: Rest) -> str:
    things = [f"a commit to {rest.place}"]
    if world.requests:
        things.append(f"a decision on {one_line(', '.join(world.requests), 200)}")
    elif world.listens:
        things.append("news from the forge")
    if any(run.reason == errands.WORKING for run in world.active.values()):
        things.append("a remote agent")
    # These move all the time, and their runs have spoken of them.
    moving = {time for run in world.active.values() for time in (run.retry_at, run.lease and run.lease.until)}
    if rest.wake and rest.wake > clock.now() and clock.stamp(rest.wake) not in moving:
        things.append(f"{rest.wake.astimezone():%Y-%m-%d %H:%M %Z}")
    return f"Waiting for {', or '.join(things)}."
