"""A follow-up has one comment on its pull request: why it is held up, and in the end its answer."""

import asyncio

from runner.core.errors import RunnerError
from runner.core.text import clip
from runner.forge.defusing import defused
from runner.forge.texts import text_of
from runner.mission import branches
from runner.mission.job import Job
from runner.mission.proposing import followed_pull
from runner.mission.steps import answer_of, stretches
from runner.run.events import Delivered, RunFinished, RunPaused
from runner.run.mail import FEEDBACK

MAX_ANSWER_CHARS = 12_000
KEY = "answer "  # then the run, and how much feedback it has had


async def answer(job: Job, delivered: Delivered) -> None:
    state, commit = job.state, delivered.commit
    if not followed_pull(state):
        return
    is_new = commit and state.delivered and commit != state.delivered.commit and branches.is_own(job, commit)
    await _say(
        job,
        ending=None,
        # Cut first, since a cut can take the fence from code that was left as it is.
        answer=defused(clip(answer_of(stretches(state)[-1]), MAX_ANSWER_CHARS)),
        commit=commit if is_new else None,
        elsewhere=delivered.pull_request if delivered.pull != followed_pull(state) else None,
    )


async def explain(job: Job, ending: RunPaused | RunFinished) -> None:
    """Silence would look like work in progress. The run ends as it does whether or not this is posted."""
    is_held_up = isinstance(ending, RunPaused) and ending.phase == "Waiting" and not ending.retry_at
    if (is_held_up or ending.phase == "Failed") and followed_pull(job.state):
        try:
            await _say(job, ending=ending)
        except RunnerError as error:
            job.surroundings.notice(f"The pull request of {job.run.id} was not told. {error.cause}")


def answerer(key: str) -> str | None:
    """The run that wrote the comment with this hidden key, if it is an answer."""
    return key.removeprefix(KEY).partition(" ")[0] if key.startswith(KEY) else None


async def _say(job: Job, **facts: object) -> None:
    state, follow_up = job.state, job.brief.mission.follow_up
    if (number := followed_pull(state)) and (forge := await branches.forge_of(job)):
        is_last = not follow_up or state.mail.follow_ups >= follow_up.max
        marker = f"{KEY}{state.id} {sum(each.cause in FEEDBACK for each in state.mail.messages)}"
        text = text_of("answer", run=state, is_last=is_last, **facts)
        await asyncio.to_thread(forge.comment, number, marker, text)
