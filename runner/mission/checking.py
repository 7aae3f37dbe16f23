"""The checks run on a fresh copy of the merged tree, where nothing else that an agent left can sway them."""

from runner.core.clock import stopwatch
from runner.core.text import clip
from runner.mission.job import KEPT_OUTPUT_CHARS, Job
from runner.run import events
from runner.run.halts import Failure
from runner.workspace.changes import unmatched


async def check(job: Job) -> None:
    mission, written = job.brief.mission, [path for path, entry in job.state.files.items() if entry]
    if mission.checks:
        await _run_checks(job)
    missing = unmatched(mission.artifacts, written)
    for pattern in missing:
        job.run.emit(
            events.Checked(f"artifact {pattern}", 1, f"No file that matches {pattern} was written.", 0)
        )
    job.run.emit(events.Verified(len(mission.checks) + len(missing)))


async def _run_checks(job: Job) -> None:
    mission = job.brief.mission
    if refusal := await job.shell.refusal(
        f"{job.state.round.number}:checks", "checks", {"commands": mission.checks}
    ):
        raise Failure("ChecksRejected", refusal)
    async with await job.copy(job.state.files) as copy:
        folder = await copy.folder()
        for command in mission.checks:
            await job.run.before_step()
            elapsed = stopwatch()
            outcome = await job.shell.execute(command, folder.root, mission.check_timeout)
            output = clip(outcome.output, KEPT_OUTPUT_CHARS)
            job.run.emit(events.Checked(command, outcome.exit_code, output, elapsed()))
