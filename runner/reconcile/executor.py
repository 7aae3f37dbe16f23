"""What the runs of one pass share: the holder of their leases, the source, and the newest specs."""

import asyncio
import os
from collections.abc import Mapping

from runner.core.errors import RunnerError
from runner.core.once import Once
from runner.git import text
from runner.mission.brief import Brief
from runner.mission.report import report
from runner.reconcile.observer import Observer, Revision
from runner.reconcile.plan import Action
from runner.reconcile.progress import Progress
from runner.reconcile.status import Latest, path_of, status_of
from runner.reconcile.world import World
from runner.run import events, layout, requests
from runner.run.context import Run
from runner.run.holder import Holder
from runner.run.state import RunState
from runner.run.summary import Summary
from runner.spec.catalog import Ref
from runner.state import records
from runner.workspace.source import Source


class Executor:
    def __init__(self, observer: Observer, world: World, progress: Progress) -> None:
        site, lease = observer.site, world.catalog.settings.lease
        self.world = world
        self.progress = progress
        self.facilities = site.facilities(world.wires)
        self.source = Source(site.source, self.facilities.scratch.path)
        self.holder = Holder(
            observer.store, self.source, site.live, site.redactor, lease, progress.event, self._derive
        )
        self._observer = observer
        self._revisions: Once[Revision] = Once()

    async def close(self) -> None:
        self.source.link.abandoned.set()
        await self.facilities.close()
        self.holder.close()

    async def brief(self, action: Action, world: World) -> Brief:
        summary, pinned = world.active.get(action.run), world.blueprint
        if summary and summary.revision != world.specs.commit:
            commit = summary.revision
            revision = await self._revisions.in_thread(commit, lambda: self._observer.revision(commit))
            pinned = revision.blueprint
        if problem := pinned.catalog.stalled.get(Ref("Mission", action.mission)):
            advice = "Change the mission's `rerun` to start again from today's specs."
            raise RunnerError(f"The specs that {action.run} is pinned to do not load: {problem}", advice)
        brief = Brief(action.mission, pinned, world.blueprint)
        self.holder.redactor.add(os.environ.get(name, "") for name in brief.secrets)
        return brief

    async def decisions(self, run: Run) -> list[events.Decided]:
        """The merged files are compared with the journal's requests, which are the truth."""
        world, revision, decided = self.world, self.world.specs.commit, []
        for request in run.state.open_requests:
            found = world.decisions.get(request.id)
            if found and not requests.differences(said := found.approval, run.id, request):
                await self.source.base(revision)
                commit, author = await asyncio.to_thread(
                    text.landing, self.source.repository, revision, found.path
                )
                decided.append(
                    events.Decided(
                        request.id,
                        said.decision,
                        author,
                        "file",
                        commit,
                        (said.answer and str(said.answer)) or None,
                        said.reason,
                    )
                )
        return decided

    def _derive(self, state: RunState, summary: Summary) -> Mapping[str, bytes]:
        ref, started = Ref("Mission", summary.mission), state.started
        latest = Latest(state.id, started.number, started.intent, summary.phase, summary.reason)
        files = {path_of(ref): records.encode(status_of(self.world.catalog, ref, latest))}
        if state.rounds or summary.phase != "Running":
            files[f"{layout.folder(state.id)}/report.md"] = report(state, summary).encode()
        return files
