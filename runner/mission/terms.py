"""What a mission says of the git operations in its workspace."""

from runner.git import lfs
from runner.mission.branches import base_branch
from runner.mission.job import Job
from runner.run.state import Round
from runner.versioning import standing
from runner.versioning.bench import Terms
from runner.workspace.changes import Changes, matcher, protector


async def terms_of(job: Job, subtask: str | None) -> Terms:
    mission, base = job.brief.mission, await job.merged_base()
    checkout = await base.checkout() if base.uses_lfs else None
    is_protected, is_artifact = protector(job.protect), matcher(mission.artifacts)

    def uncommittable(changes: Changes) -> dict[str, str]:
        new = [path for path, entry in changes.items() if entry]
        in_lfs = lfs.tracked(checkout, new) if checkout and new else []
        return (
            dict.fromkeys(in_lfs, "belongs in LFS, where delivery puts it")
            | {path: "is an artifact" for path in new if is_artifact(path) and path not in job.base.entries}
            | {path: "is protected" for path, entry in changes.items() if is_protected(path, entry)}
        )

    settings, sharers = mission.workspace.git, beside(job.state.round, subtask) if subtask else []
    return Terms(
        standing.started(job.state),
        base_branch(job),
        settings.protected_branches,
        settings.recipes,
        sharers,
        uncommittable=uncommittable,
    )


def beside(now: Round, subtask: str) -> list[str]:
    """Those that the plan lets work at the same time as this one."""
    after = {each.id: each.after for each in now.plan or []}

    def earlier(id: str) -> set[str]:
        found, ahead = set[str](), [id]
        while ahead:
            ahead += (new := set(after.get(ahead.pop(), ())) - found)
            found |= new
        return found

    return [id for id in after if id not in {subtask, *earlier(subtask)} and subtask not in earlier(id)]
