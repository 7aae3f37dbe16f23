"""A result's pull request: opened once, and kept up to date."""

import asyncio

from runner.core.text import one_line
from runner.forge.base import Forge, ForgeError, Pull
from runner.forge.defusing import defused
from runner.forge.texts import text_of
from runner.forge.tracker import NotPosted, Subject
from runner.mission import branches
from runner.mission.job import Job
from runner.mission.steps import answer_of, caveats_of, stretches
from runner.run.events import Delivered
from runner.run.mail import FEEDBACK
from runner.run.state import RunState

_NO_BRACKETS = str.maketrans("[]", "()")


def title_of(job: Job) -> str:
    return one_line(job.brief.mission.deliver.title or job.state.started.goal.strip().partition("\n")[0], 72)


def followed_pull(state: RunState) -> int | None:
    """The pull request on which a review or failed CI awaits the run's answer."""
    if not any(each.cause in FEEDBACK for each in state.mail.messages[state.mail.answered :]):
        return None
    return next(filter(None, (each.delivered.pull for each in state.rounds[::-1] if each.delivered)), None)


async def propose(job: Job, delivered: Delivered, *, is_again: bool) -> None:
    """`is_again` if the commit was on its branch already."""
    if delivered.branch and (forge := await proposal_forge(job)):
        await job.run.sync()  # which proves that the run is still ours
        await asyncio.to_thread(_propose, job, forge, delivered, is_again)


async def proposal_forge(job: Job) -> Forge | None:
    return await branches.forge_of(job) if job.brief.mission.deliver.to == "pullRequest" else None


def _propose(job: Job, forge: Forge, delivered: Delivered, is_again: bool) -> None:
    state, spec, base = job.state, job.brief.mission.deliver, branches.base_branch(job) or ""
    pull, title, body = forge.latest_pull(delivered.branch or "", base), _title(job), _body(job, delivered)
    if pull and pull.state == "open" and forge.is_insiders(pull):
        forge.update(pull, title, body)
        # A holder may have opened it, and vanished before it did the rest.
        is_own = not spec.branch or (is_again and branches.is_own(job, delivered.commit or ""))
        is_new = is_own and not state.delivered
    elif pull and pull.state != "open" and pull.head == delivered.commit:
        is_new = False
    else:
        pull, is_new = forge.open(delivered.branch or "", base, title, body, draft=spec.draft), True
    delivered.pull_request, delivered.pull = pull.url, pull.number
    delivered.is_followed = bool(job.brief.mission.follow_up) and pull.state == "open"
    if is_new:
        delivered.remark = _announce(job, forge, pull)


def _announce(job: Job, forge: Forge, pull: Pull) -> str:
    """Gives what could not be done. A mistyped label or login is no reason to hold up the result."""
    spec, faults = job.brief.mission.deliver, []
    try:
        if spec.labels:
            forge.tracker.add_labels(Subject(pull.number, True), spec.labels)
    except NotPosted as error:
        if not error.is_lasting:
            raise
        faults.append(error.cause)
    try:
        if spec.reviewers:
            forge.request_reviews(pull, spec.reviewers)
    except ForgeError as error:
        faults.append(error.cause)
    return " ".join(faults)


def _title(job: Job) -> str:
    """An event's, or all would be alike. A squash puts it in a commit, where `[skip ci]` counts."""
    event = job.state.started.event or {}
    if job.brief.mission.deliver.title or "title" not in event:
        return title_of(job)
    return f"#{event['number']}: {defused(one_line(event['title'], 72)).translate(_NO_BRACKETS)}"


def _body(job: Job, delivered: Delivered) -> str:
    state, mission, event = job.state, job.brief.mission, job.state.started.event or {}
    answer, caveats = answer_of(stretches(state)[0]), caveats_of(state, delivered)
    body = text_of(
        "result", run=state, mission=mission, answer=answer, caveats=caveats, commits=delivered.commits
    )
    number = (mission.forge and mission.forge.subject) or (
        not event.get("isPullRequest") and event.get("number")
    )
    return f"{'Closes' if mission.deliver.closes else 'For'} #{number}.\n\n{body}" if number else body
