"""An agent works in its own copy, and its changes are merged. A conflict goes back to it."""

import asyncio

from runner.mission.attempts import Exhausted, attempt
from runner.mission.job import Job
from runner.mission.kits.kit import Post
from runner.mission.steps import LONE
from runner.run import events
from runner.run.task import Task
from runner.workspace.changes import protector
from runner.workspace.merge import merge, unresolved

MAX_CONFLICTS = 5
MAX_REMINDERS = 3


async def work(job: Job, subtask_id: str) -> None:
    await (_work_in_team(job, subtask_id) if job.brief.team else _work_alone(job))


async def _work_alone(job: Job) -> None:
    earlier = job.state.tasks.get(LONE)
    if earlier and earlier.round < job.state.round.number:
        job.run.emit(events.TaskContinued(job.render("retry")), LONE)
    post = Post(job, job.brief.seats[0], "work")
    # A remote agent is not told which files there are.
    task = await attempt(post, LONE, lambda setback: job.render("mission" if post.agent.a2a else "work"))
    await _hand_in(job, task, LONE)


async def _work_in_team(job: Job, subtask_id: str) -> None:
    now = job.state.round
    plan = now.plan or []
    subtask = next(each for each in plan if each.id == subtask_id)
    # Agents that share a role take its subtasks in turn.
    seats = job.brief.roles[subtask.role]
    turn = [each for each in plan if each.role == subtask.role].index(subtask)
    post = Post(job, seats[turn % len(seats)], "work", subtask=subtask.goal, subtask_id=subtask_id)

    def prompt(setback: str | None) -> str:
        before = {id: now.answers[id] for id in subtask.after}
        return job.render("subtask", subtask=subtask, before=before, setback=setback)

    try:
        while subtask_id not in now.answers:
            task = await attempt(post, f"{now.number}/{subtask_id}", prompt)
            await _hand_in(job, task, subtask_id)
    except Exhausted as failure:
        job.run.emit(events.SubtaskFailed(subtask_id, failure.message))


async def _hand_in(job: Job, task: Task, subtask_id: str) -> None:
    if task.git and await _is_sent_back(job, task):
        return
    is_protected = protector(job.protect)
    own = {path: entry for path, entry in task.files.items() if not is_protected(path, entry)}
    protected = job.base.difference({path: entry for path, entry in task.files.items() if path not in own})
    async with job.merging:
        merged = await asyncio.to_thread(merge, job.base, job.state.files, task.start, own)
        conflicts = unresolved(job.base, own, task.conflicts) | merged.conflicts
        if not conflicts:
            await _accept(job, task, events.Merged(subtask_id, merged.files, list(protected)))
        elif task.conflict_count < MAX_CONFLICTS:
            prompt = job.render("conflict", conflicts=conflicts)
            job.run.emit(events.TaskContinued(prompt, merged.files | protected, conflicts), task.id)
        else:
            raise Exhausted("Conflict", f"Its changes to {', '.join(conflicts)} could not be merged.")


async def _is_sent_back(job: Job, task: Task) -> bool:
    """In the middle of a rebase or a bisection, the files are not the agent's result."""
    from runner.mission import histories

    if not (unfinished := await histories.unfinished(job, task)):
        return False
    if task.reminders >= MAX_REMINDERS:
        raise Exhausted("GitUnfinished", f"Agent {task.agent} stopped while {', and '.join(unfinished)}.")
    prompt = job.render("unfinished", unfinished=unfinished)
    job.run.emit(events.TaskContinued(prompt, is_unfinished=True), task.id)
    return True


async def _accept(job: Job, task: Task, merged: events.Merged) -> None:
    if task.git or job.state.ground.git:
        from runner.mission import histories

        merged = await histories.with_history(job, task, merged)
    if merged.target:
        job.base = await job.base.source.base(merged.target.commit)
    job.run.emit(merged, task.id)
