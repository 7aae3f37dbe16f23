"""One run of a Test's mission, on a state that is thrown away."""

import asyncio
import copy
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from runner.api.hosting import Host, advance_deciding
from runner.api.testing import servers
from runner.api.testing.casting import SOURCE, Cast
from runner.api.testing.confining import without_secrets
from runner.api.testing.recording import Recording
from runner.api.testing.vetting import mission_of, triggers_of
from runner.core import clock
from runner.core.errors import RunnerError
from runner.mission.blueprint import Blueprint
from runner.mission.brief import Brief, messages_of, start_of
from runner.mission.job import Job
from runner.mission.kits import mcp
from runner.mission.opening import open_workspace
from runner.run import events, inbox, opening, segments
from runner.run.budget import Purse
from runner.run.context import Run
from runner.run.halts import Failure, Outage
from runner.spec.catalog import Ref
from runner.spec.kinds import Budget, Test
from runner.spec.kinds.workspace import OwnWorkspace


@dataclass(frozen=True)
class Play:
    """A Test, as it is to be run this time."""

    name: str
    blueprint: Blueprint
    recording: Recording | None
    is_live: bool

    @property
    def test(self) -> Test:
        return self.blueprint.catalog.tests[self.name]

    @cached_property
    def brief(self) -> Brief:
        """With a catalog of its own, so that no Test sees another's mission."""
        catalog = copy.copy(self.blueprint.catalog)
        name, mission = mission_of(catalog, self.name)
        catalog.missions = catalog.missions | {name: mission if self.is_live else without_secrets(mission)}
        if not isinstance(self.test.mission, str):
            catalog.origins = {each: origin for each, origin in catalog.origins.items() if each != name}
        if not self.is_live:
            # Its search may download a model.
            catalog.settings = catalog.settings.model_copy(update={"knowledge": None})
        blueprint = replace(self.blueprint, catalog=catalog)
        return Brief(name, blueprint, blueprint)

    def start(self, revision: str) -> events.RunStarted:
        catalog, test, past = self.brief.pinned.catalog, self.test, self.recording or Recording(format=1)
        event = test.event or past.event
        if event and "number" in event:
            event = event | {"isPullRequest": event.get("isPullRequest", False)}
        trigger = next(iter(triggers_of(catalog, test.mission, event)), None)
        started = start_of(catalog, self.brief.name, revision, Ref("Trigger", trigger) if trigger else None)
        if not isinstance(test.mission, str):
            started.labels = catalog.documents[Ref("Test", self.name)].labels
        key = past.key or (self.name if event else "")
        return replace(started, key=key, trigger=trigger, inputs=past.inputs | test.inputs, event=event)


@dataclass(frozen=True)
class Performance:
    play: Play
    job: Job
    cast: Cast
    journal: list[events.Event]
    folder: Path  # lasts as long as the run's state


@asynccontextmanager
async def performed(
    host: Host, play: Play, revision: str, files: str | None, budget: Budget, stopping: asyncio.Event
) -> AsyncIterator[Performance]:
    """`files` is the commit to start from, or None for what the mission's workspace names."""
    folder = Path(tempfile.mkdtemp(dir=host.facilities.scratch.path))
    brief, started = play.brief, play.start(revision)
    with closing(host.holder(folder)) as holder:
        holder.limiter = holder.limiter if play.is_live else None
        run = opening.begin(holder, play.name, replace(started, source={}) if files else started, {})
        with closing(run):
            run.stopping, run.catalogs = stopping, lambda: [brief.pinned.catalog]
            if play.recording and play.recording.started_at and not play.is_live:
                run.state.started_at = clock.stamp(play.recording.started_at)
            job = await _job(host, play, run, files, budget)
            job.stage = cast = Cast(play.test, brief, play.recording, play.is_live)
            if not play.is_live:
                job.kits = {mcp.equip: partial(servers.equip, play.test, play.recording)}
            run.emit(await advance_deciding(job, cast.decide))
            journal = segments.empty(run.id)
            list(journal.extend(holder.live.lines(holder.id, run.id)))
            yield Performance(play, job, cast, journal.events, folder)


async def _job(host: Host, play: Play, run: Run, files: str | None, budget: Budget) -> Job:
    brief, mission = play.brief, play.brief.mission
    signals = (play.recording.signals if play.recording else {}) | play.test.signals
    inbox.take_in(run, messages_of(mission))
    inbox.take_in(run, (events.Signalled(key, key, value, SOURCE) for key, value in signals.items()))
    run.emit(events.RunClaimed(run.holder.id))
    if play.recording and play.recording.upstream:
        run.emit(events.UpstreamRead(play.recording.upstream))
    if files:
        run.emit(events.WorkspacePinned(files, None))
        mission = mission.model_copy(update={"workspace": OwnWorkspace.unset()})
    try:
        base = await open_workspace(run, mission, "", host.site.checkout.root)
    except (Failure, Outage) as halt:
        raise RunnerError(halt.message) from halt
    # Memory and lessons would make the same Test pass on one day and fail on the next.
    surroundings = replace(host.surroundings(brief, run.state.started.revision), shared_state=lambda: None)
    if not play.is_live:
        surroundings = replace(surroundings, forge=lambda: None)
    purse = Purse(run, budget, brief.is_priced)
    return Job(run, brief, base, purse, host.facilities, surroundings, is_rehearsal=True)
