"""What the runs of one pass share: the holder of their leases, the source, and the newest specs."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from runner.core.errors import RunnerError
from runner.core.once import Once
from runner.mission import choosing
from runner.mission.brief import SPEC_MESSAGE, Brief
from runner.mission.job import Surroundings
from runner.mission.report import report
from runner.reconcile import following, tracing
from runner.reconcile.dashboard import Dashboard, report_of
from runner.reconcile.glance import Glance
from runner.reconcile.limiting import FleetLimiter
from runner.reconcile.observer import Observer, Revision
from runner.reconcile.plan import Action
from runner.reconcile.progress import Progress
from runner.reconcile.status import Latest, path_of, status_of
from runner.reconcile.world import World
from runner.run import layout
from runner.run.events import Event
from runner.run.holder import Holder, Shift
from runner.run.spending import Books
from runner.run.state import RunState
from runner.run.summary import Summary
from runner.spec.catalog import Ref
from runner.state import records

STARTED_TOGETHER = 10


async def no_news() -> None:
    """For a holder that nobody can send word to."""


class Executor:
    def __init__(
        self,
        observer: Observer,
        world: World,
        progress: Progress,
        look: Callable[[], Awaitable[None]] = no_news,
        shift: Shift | None = None,
    ) -> None:
        site, lease = observer.site, world.catalog.settings.lease
        self.world = world
        self.progress = progress
        self.facilities = site.facilities(world.wires)
        self.root = site.checkout.root
        self.holder = Holder(
            observer.store,
            site.sources(self.facilities.scratch.path),
            site.live,
            site.redactor,
            lease,
            progress.event,
            self._derive,
            look,
            Books(),
            shift,
            Glance(look),
            tracing.witness(site.redactor, progress.notice),
            announce=self._announce,
        )
        self.on_queued: Callable[[], None] = lambda: None  # messages for channels are about to be pushed
        self._observer = observer
        self._dashboard = Dashboard(lambda: self.world.catalog)
        observer.store.front_page = self._dashboard.files
        observer.store.spacing.notice = progress.notice
        if relay := observer.relay:
            relay.endings, relay.notice = self._dashboard.endings, progress.notice
        self.holder.limiter = FleetLimiter(str(site.cache), relay, lambda: self.world, self.holder.id)
        self._starting = asyncio.Semaphore(STARTED_TOGETHER)
        self._revisions: Once[Revision] = Once()

    async def close(self) -> None:
        self.holder.sources.abandon()
        await self.facilities.close()
        self.holder.close()

    async def brief(self, action: Action, world: World) -> Brief:
        summary, pinned = None if action.verb == "start" else world.summary(action.run), world.blueprint
        if summary and summary.revision != world.specs.commit:
            commit = summary.revision
            revision = await self._revisions.in_thread(commit, lambda: self._observer.revision(commit))
            pinned = revision.blueprint
        if problem := pinned.catalog.problem_of(action.mission):
            advice = "Change the mission's `rerun` to start again from today's specs."
            raise RunnerError(f"The specs that {action.run} is pinned to do not load: {problem}", advice)
        return Brief(action.mission, pinned, world.blueprint)

    async def stagger(self) -> None:
        """Runs that start as one stay in step, and each request then waits for all the others to be built."""
        async with self._starting:
            await asyncio.sleep(0)

    def surroundings(self, brief: Brief) -> Surroundings:
        return Surroundings(
            lambda: self._observer.forge(self.world, brief.mission.workspace),
            lambda: (self.world.branch_name, self.world.specs.commit),
            self.progress.notice,
        )

    def _announce(self, state: RunState, new: list[Event]) -> Mapping[str, bytes]:
        if not self.world.channels:
            return {}
        from runner.reconcile import announcing

        if files := announcing.files_of(self.world, state, new):
            self.on_queued()
        return files

    def _derive(self, state: RunState, summary: Summary, is_past: bool) -> Mapping[str, bytes | None]:
        """A past run may be corrected, but another may have taken its place in the status."""
        ref, started = Ref("Mission", summary.mission), state.started
        messages = [each.note for each in state.mail.messages if each.note.startswith(SPEC_MESSAGE)]
        latest = Latest(state.id, started.number, started.intent, summary.phase, summary.reason, messages)
        files: dict[str, bytes | None] = {}
        if state.finished and not is_past:
            files |= following.files_of(state) | choosing.files_of(state)
            if started.schedule:
                files[layout.failed(started.schedule, ref.name)] = b"" if summary.phase == "Failed" else None
        if not (is_past or started.key):
            files[path_of(ref)] = records.encode(status_of(self.world.catalog, ref, latest))
        if state.rounds or summary.phase != "Running":
            files[report_of(state.id)] = report(state, summary).encode()
            self._dashboard.note(state)
        return files
