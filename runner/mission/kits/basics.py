"""The tools for files, those that Tool specs declare, and those that the mission adds."""

from collections.abc import Iterator

from runner.core.errors import RunnerError
from runner.forge.tracker import Tracker
from runner.mission.job import Job
from runner.mission.kits.kit import Kit, Post
from runner.spec.kinds.git import GIT
from runner.tools.builtin import tools_for
from runner.tools.builtin.set_output import SetOutput
from runner.tools.builtin.wait_signal import WaitSignal
from runner.tools.calls import AnyTool
from runner.tools.declared import Declared
from runner.tools.forge import forge_tools
from runner.tools.forge.access import Access

NO_FORGE = RunnerError(
    "The mission has `forge`, but its repository is on no known forge.", "Name one under `forge` in Settings."
)


async def equip(post: Post, kit: Kit) -> None:
    if post.agent.is_outside:
        return
    job, names = post.job, dict.fromkeys(post.agent.tools)
    specs, scratch = job.brief.pinned.catalog.tools, job.facilities.scratch
    kit.tools += tools_for(post.groups, job.brief.mission.workspace.network, has_git=GIT in names)
    kit.tools += (Declared(name, specs[name], scratch, job.is_rehearsal) for name in names if name != GIT)
    kit.tools += mission_tools(job, is_working=post.duty == "work")


def mission_tools(job: Job, *, is_working: bool) -> Iterator[AnyTool]:
    mission = job.brief.mission

    def tracker() -> Tracker:
        if not (forge := job.surroundings.forge()):
            raise NO_FORGE
        return forge.tracker

    if mission.forge:
        awaited = job.brief.live.catalog.awaited_labels(mission.workspace.repository)
        access = Access(mission.forge, tracker, job.state.started.event or {}, awaited, job.is_rehearsal)
        yield from forge_tools(access, may_write=is_working)
    if mission.signals and is_working:
        yield WaitSignal(mission.signals, mission.signal_timeout)
    if mission.output_schema and is_working:
        yield SetOutput(mission.output_schema)
