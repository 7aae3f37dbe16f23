"""A task that fails is started afresh, as often as the team allows."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from runner.agent import loop
from runner.git.repository import Entry
from runner.mission import workers
from runner.mission.copies import copy_of, files_of
from runner.mission.kits.kit import Kit, Post
from runner.models.messages import Attachment
from runner.run import events
from runner.run.halts import Failure
from runner.run.task import Task
from runner.spec.kinds.git import GIT
from runner.tools.desk import TaskDesk
from runner.workspace.changes import protector
from runner.workspace.repo import worktree_of


class Exhausted(Failure):
    """Every attempt failed."""


async def attempt(post: Post, name: str, prompt: Callable[[str | None], str]) -> Task:
    """The first attempt that ends well. `prompt` is given why the one before did not."""
    job = post.job
    # A remote agent may have acted before it failed.
    retries = job.brief.team.max_retries if job.brief.team and not post.agent.a2a else 0
    reason, message = "", None
    for number in range(1, retries + 2):
        task_id = name if number == 1 else f"{name}#{number}"
        task = job.state.tasks.get(task_id)
        if task and task.may_go_on and number > retries:
            job.run.emit(
                events.TaskContinued(job.render("resumed", stopped=task.finished), task.files), task_id
            )
        if not (task and task.finished):
            worker, kit = await workers.equipped(post)
            if not task:
                notes = [] if post.agent.a2a else kit.notes  # which are not for a third party
                noted, attachments = [await note() for note in notes], await _attachments(post, worker)
                # Last, so that it holds all that the journal has before the task.
                parts = [prompt(message), *noted]
                loop.start(job.run, worker, task_id, "\n\n".join(filter(None, parts)), attachments)
            await _converse(post, worker, kit, task := job.state.tasks[task_id])
        assert task.finished
        if not task.finished.failure:
            return task
        reason, message = task.finished.failure, task.finished.message
    raise Exhausted(reason, f"Agent {post.seat.name} was stopped. {message}")


async def _attachments(post: Post, worker: loop.Worker) -> tuple[Attachment, ...]:
    files = {path: each.entry for path, each in post.job.state.ground.materials.items()}
    if not files or worker.agent.is_outside:
        return ()
    from runner.models.media import attachments_with_fallback

    return await asyncio.to_thread(attachments_with_fallback, [each.target for each in worker.engines], files)


async def _converse(post: Post, worker: loop.Worker, kit: Kit, task: Task) -> None:
    job, agent = post.job, worker.agent
    if task.equipped != worker.trace:
        job.run.emit(worker.trace, task.id)
    runs_commands, protects = bool(agent.cli) or "edit" in post.groups, protector(job.protect)

    def is_protected(path: str, entry: Entry | None) -> bool:
        return not worktree_of(path)[0] and protects(path, entry)

    async with await copy_of(job, await files_of(job, task), with_setup=runs_commands) as copy:
        shell = replace(job.shell(copy.base), folders=kit.folders)
        desk = TaskDesk(task, copy, shell, job.purse, agent.command_timeout, is_protected, GIT in agent.tools)
        if agent.cli:
            from runner.mission.outside import cli

            await cli.converse(post, worker, kit, desk)
        elif agent.a2a:
            from runner.mission.outside import remote

            await remote.converse(post, worker, kit, desk)
        else:
            await loop.converse(worker, desk, job.facilities.models, job.stage)
