"""The checks run on a fresh copy of the merged tree, where nothing else that an agent left can sway them."""

from collections.abc import Iterator

from runner.core.clock import stopwatch
from runner.core.text import clip, plural
from runner.mission.copies import ChangedSetupFailed, copy_of
from runner.mission.job import KEPT_OUTPUT_CHARS, Job
from runner.mission.steps import OUTPUT, REQUIRES
from runner.run import events
from runner.run.halts import Failure
from runner.run.operations import person_of
from runner.spec.kinds.git import GIT
from runner.spec.kinds.mission import CHANGE
from runner.workspace.changes import unmatched
from runner.workspace.merge import unresolved


async def check(job: Job) -> None:
    before = len(job.state.round.attempted_checks)
    try:
        await _run_checks(job)
    except ChangedSetupFailed as failure:
        job.run.emit(events.Checked("setup", 1, f"On the changed files, {failure.message}", 0))
    for name, lack in lacks(job):
        job.run.emit(events.Checked(name, 1, lack, 0))
    job.run.emit(events.Verified(len(job.state.round.attempted_checks) - before))


def lacks(job: Job) -> Iterator[tuple[str, str]]:
    """What the mission asks for, and the journal does not show."""
    mission, state = job.brief.mission, job.state
    for pattern in unmatched(mission.artifacts, [path for path, entry in state.files.items() if entry]):
        yield f"artifact {pattern}", f"No file that matches {pattern} was written."
    for path, what in unresolved(job.base, state.files, state.ground.conflicts).items():
        yield f"merge {path}", f"{path} {what}."
    if mission.output_schema and state.output is None:
        yield OUTPUT, "The mission needs a result, and nobody called set_output."
    for each in mission.requires:
        if each.tool == CHANGE and len(job.changes) < each.count:
            yield REQUIRES + CHANGE, f"The mission requires {plural(each.count, 'changed file')}."
        elif each.tool != CHANGE and (made := _successes(job, each.tool)) < each.count:
            wanted = plural(each.count, "successful call")
            yield REQUIRES + each.tool, f"The mission requires {wanted} of {each.tool}, and has had {made}."


def _successes(job: Job, tool: str) -> int:
    """With git, to look is no work, and what a person did is not the agents'."""
    if tool != GIT:
        return job.state.successes[tool]
    done = (each for each in job.state.effects.values() if each.outcome == "done")
    return sum(each.intent.tool == GIT and not person_of(each.intent) for each in done)


async def _run_checks(job: Job) -> None:
    if not (commands := job.brief.mission.checks):
        return
    now = job.state.round
    # An approval is used once, and after catching up the checks run again.
    step = f"{now.number}:checks" + f"#{now.catch_ups}" * bool(now.catch_ups)
    if refusal := await job.shell(job.base).refusal(step, "checks", {"commands": commands}):
        raise Failure("ChecksRejected", refusal)
    async with await copy_of(job, job.state.files, for_checks=True) as copy:
        folder = await copy.folder()
        for command in commands:
            await job.run.before_step()
            elapsed = stopwatch()
            outcome = await job.shell(copy.base).execute(
                command, folder.root, job.brief.mission.check_timeout
            )
            output = clip(outcome.output, KEPT_OUTPUT_CHARS)
            job.run.emit(events.Checked(command, outcome.exit_code, output, elapsed()))
