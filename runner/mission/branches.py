"""The branch that a result is for, the one that it goes on, and what others pushed to them."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from runner.core.errors import RunnerError
from runner.core.ids import nonce
from runner.forge.base import Forge, NoToken
from runner.git import history
from runner.git.process import GitError
from runner.git.repository import RUNNER
from runner.mission.job import Job
from runner.mission.opening import HEADS
from runner.run import events
from runner.run.halts import Failure
from runner.run.state import RUN_MARK
from runner.spec.layout import approvals_folder
from runner.workspace.changes import Changes
from runner.workspace.merge import Merge, changes_to, merge_commits
from runner.workspace.source import Base

# In one round. A busy branch could otherwise keep a run checking for ever.
MAX_CATCH_UPS = 3
FOLLOW_UP_MARK = "\nFollow-Up: "


@dataclass(frozen=True)
class Heads:
    base: str | None  # None if that branch is gone
    result: str | None = None
    is_kept: bool = False  # whether the next commit goes on top of `result`, and not in its place


def base_branch(job: Job) -> str | None:
    """None for a folder, a zip or a fork."""
    ground = job.state.ground
    return ground.branch if ground.pinned else job.surroundings.spec_head()[0]


def result_branch(job: Job) -> str | None:
    deliver = job.brief.mission.deliver
    if job.is_rehearsal or deliver.to == "none" or not base_branch(job):
        return None
    return deliver.branch or f"runner/result/{job.run.id}"


def is_own(job: Job, commit: str) -> bool:
    state = job.state
    return commit in state.ground.commits or state.trailer.encode() in job.base.source.repository.read(commit)


async def forge_of(job: Job) -> Forge | None:
    try:
        return await asyncio.to_thread(job.surroundings.forge)
    except NoToken as error:
        job.surroundings.notice(f"{job.run.id} gets no pull request. {error.cause} {error.suggestion}")
        return None


async def survey(job: Job, branch: str, *, may_presume: bool = False) -> Heads:
    """A run's own branch can be presumed to be new, since the push finds out."""
    ground, base_name = job.state.ground, base_branch(job)
    if may_presume and not (ground.pinned or ground.tip or ground.git or job.brief.mission.deliver.branch):
        return Heads(job.surroundings.spec_head()[1])
    refs = await job.base.source.refs()
    if HEADS + branch in (refs.head, f"{HEADS}{base_name}"):
        raise Failure("DeliveryRefused", f"`deliver.branch` is {branch}, which changes only through a merge.")
    base, result = refs.tips.get(f"{HEADS}{base_name}"), refs.tips.get(HEADS + branch)
    return Heads(
        base, result, bool(result) and await _is_kept(job, branch, base or ground.base, result or "")
    )


async def _is_kept(job: Job, branch: str, base: str, result: str) -> bool:
    """Only an earlier result without history or follow-up may be replaced, or one that has been merged."""
    source = job.base.source
    await asyncio.to_thread(source.link.fetch, {"base": base, "result": result})
    commits = await asyncio.to_thread(history.messages, source.repository, base, result)
    if commits and not (job.state.ground.tip or await _has_a_result(job, base, result, commits)):
        raise RunnerError(f"The branch {branch} holds someone else's work.", "Rename or delete it.")
    is_plain = all(by == RUNNER and RUN_MARK in text and FOLLOW_UP_MARK not in text for by, text in commits)
    # Several are a history, even if each is a copy of some run's result.
    if not commits or (is_plain and len(commits) == 1 and not job.state.ground.tip):
        return False
    forge = await forge_of(job)
    pull = await asyncio.to_thread(forge.latest_pull, branch, base_branch(job) or "") if forge else None
    return not (pull and pull.state == "merged" and pull.head == result)


async def _has_a_result(job: Job, base: str, result: str, commits: list[tuple[str, str]]) -> bool:
    """An agent's own commits have no trailer, but the runner is their committer."""
    if job.brief.mission.deliver.branch:
        return any(by == RUNNER or RUN_MARK in message for by, message in commits)
    if any(job.state.trailer in message for _, message in commits):
        return True
    ids = await asyncio.to_thread(history.after, job.base.source.repository, base, result)
    return not job.state.ground.commits.isdisjoint(ids)


async def catch_up(job: Job, heads: Heads) -> bool:
    """Merges what is new on either branch, and says whether there was anything."""
    state, source = job.state, job.base.source
    base, merged, tip = job.base, Merge(dict(state.files)), state.ground.tip

    async def take(ancestor: Base, theirs: Base) -> Merge:
        taken = await asyncio.to_thread(merge_commits, job.base, merged.files, ancestor, theirs)
        return Merge(taken.files, merged.conflicts | taken.conflicts)

    # The result branch comes first, since a person may have resolved a conflict with the base there.
    if heads.is_kept and heads.result and heads.result != tip:
        theirs = await source.base(heads.result)
        known = await _ancestor(base, tip, heads.result)
        # After a rollback the files can stand on an older base than the known tip does.
        if (stood := await _newest_base(base, heads.base, known.revision)) is not base:
            merged, base = await take(base, stood), stood
        merged, tip = await take(known, theirs), heads.result
        base = await _newest_base(base, heads.base, tip)
    is_tired = bool(state.rounds) and state.round.catch_ups >= MAX_CATCH_UPS
    if heads.base and heads.base != base.revision and not is_tired:
        moved = await source.base(heads.base)
        if is_news(job, changes_to(base, moved)):
            merged, base = await take(base, moved), moved
    if base is job.base and tip == state.ground.tip:
        return False
    git = None
    # A rebase was to give one line of commits. Until a branch has them, nobody stands on them.
    if state.ground.target and not (tip or merged.conflicts):
        from runner.mission.histories import in_line_with

        git = await asyncio.to_thread(in_line_with, job, base.revision)
    job.base = base
    job.run.emit(events.CaughtUp(base.revision, tip, base.difference(merged.files), merged.conflicts, git))
    if merged.conflicts:
        text = job.render("moved", conflicts=merged.conflicts)
        job.run.emit(events.Messaged(nonce(), text, "the runner", "runner"))
    return True


def is_news(job: Job, changes: Changes) -> bool:
    """Each approval moves the spec branch, and that is none."""
    approvals = approvals_folder(job.brief.pinned.root)
    return any(not path.startswith(approvals) for path in changes)


async def _newest_base(base: Base, head: str | None, tip: str) -> Base:
    """The result branch has a later commit of the base branch once a person has updated it."""
    repository = base.source.repository

    def find() -> str:
        shared = head and history.fork_point(repository, head, tip)
        return shared if shared and history.contains(repository, shared, base.revision) else base.revision

    return await base.source.base(await asyncio.to_thread(find))


async def _ancestor(base: Base, known: str | None, tip: str) -> Base:
    source = base.source
    if known:
        # A commit that was pushed over may be gone.
        with suppress(GitError):
            return await source.base(known)
    return await source.base(history.fork_point(source.repository, base.revision, tip) or base.revision)
