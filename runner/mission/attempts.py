"""A task that fails is started afresh, as often as the team allows."""

from collections.abc import Callable

from runner.agent import loop
from runner.mission.job import Job
from runner.run import events
from runner.run.halts import Failure
from runner.run.task import Task


class Exhausted(Failure):
    """Every attempt failed."""


async def attempt(job: Job, worker: loop.Worker, name: str, prompt: Callable[[str | None], str]) -> Task:
    """The first attempt that ends well. `prompt` is given why the one before did not."""
    retries = job.brief.team.max_retries if job.brief.team else 0
    reason, message = "", None
    for number in range(1, retries + 2):
        task_id = name if number == 1 else f"{name}#{number}"
        if task_id not in job.state.tasks:
            loop.start(job.run, worker, task_id, prompt(message))
        task = job.state.tasks[task_id]
        if task.may_go_on and number > retries:
            job.run.emit(
                events.TaskContinued(job.render("resumed", stopped=task.finished), task.files), task_id
            )
        await job.converse(worker, task)
        assert task.finished
        if not task.finished.failure:
            return task
        reason, message = task.finished.failure, task.finished.message
    raise Exhausted(reason, f"Agent {worker.name} was stopped. {message}")
