"""Delivers a run's changes and commits on its result branch. Doing it twice changes nothing."""

import asyncio
from datetime import datetime
from typing import TYPE_CHECKING

from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.ids import content_digest
from runner.core.text import one_line
from runner.git import history, lfs
from runner.git.link import Update
from runner.git.repository import Commit, is_file, mode_of
from runner.mission import answering, branches, proposing
from runner.mission.branches import Heads
from runner.mission.declining import was_declined
from runner.mission.job import Job
from runner.mission.opening import HEADS
from runner.run import events, requests
from runner.run.halts import Failure
from runner.spec import layout
from runner.workspace.changes import Changes
from runner.workspace.merge import changes_to

if TYPE_CHECKING:
    from runner.mission.histories import Undelivered

# Pushing a change to these can run it with the repository's secrets, before anyone has looked.
CI_FILES = (
    *(".github", ".gitea", ".forgejo", ".gitlab", ".circleci", ".buildkite", ".woodpecker", ".ci"),
    *(".gitlab-ci.yml", ".woodpecker.yml", ".woodpecker.yaml", ".drone.yml", ".travis.yml", "jenkinsfile"),
    *("azure-pipelines.yml", "bitbucket-pipelines.yml"),
)

SECRET_RECIPIENTS = ".sops.yaml"
LARGE_ARTIFACT_BYTES = 2**20
MAX_PUSHES = 3


async def deliver(job: Job) -> None:
    """Delivers nothing yet if others have pushed meanwhile, since the checks must then run again."""
    if (repo := job.state.ground.git) and (sequence := repo.main.sequence):
        advice = f"End it with `runner git run --run {job.run.id}`, and retry the run."
        raise Failure("GitUnfinished", f"{sequence.id} is under way on the merged files. {advice}")
    delivered = events.Delivered(None, None, list(job.changes), job.artifacts)
    for path, entry in delivered.artifacts.items():
        content = job.base.source.read(entry)
        delivered.digests[path] = content_digest(content)
        if len(content) > LARGE_ARTIFACT_BYTES or job.state.started.keep_seconds:
            delivered.large.append(path)
    if (branch := branches.result_branch(job)) and (delivered.files or job.state.ground.tip):
        if not await _deliver_to(job, branch, delivered):
            return
    elif delivered.files and not job.is_rehearsal:
        delivered.remark = f"The changes are on no branch: `runner workspace diff {job.run.id}` gives them."
    is_explained = (
        delivered.remark or job.is_rehearsal or delivered.commit not in (None, job.state.ground.tip)
    )
    if not is_explained and await _undelivered(job):
        delivered.remark = "The agents' commits change nothing in the end, so they were not delivered."
    job.run.emit(delivered)


async def _deliver_to(job: Job, branch: str, delivered: events.Delivered) -> bool:
    for attempt in range(MAX_PUSHES):
        await job.run.before_effect()
        heads = await branches.survey(job, branch, may_presume=not attempt)
        if await branches.catch_up(job, heads) or job.state.mail.unheard:
            return False
        if (delivered.files or heads.is_kept) and await was_declined(job, branch, heads, delivered):
            return True
        commit = await _commit(job, branch, heads)
        if commit is None or not (refusal := await _push(job, branch, heads, commit)):
            delivered.branch, delivered.commit = commit and branch, commit
            delivered.commits = await _own_commits(job, commit) if commit else {}
            await proposing.propose(job, delivered, is_again=commit == heads.result)
            await answering.answer(job, delivered)
            return True
    raise RunnerError(f"Could not push {branch}: {refusal}", "Check that you may push that branch.")


async def _own_commits(job: Job, tip: str) -> dict[str, str]:
    """With their subjects, oldest first."""
    if not (own := job.state.ground.commits):
        return {}
    titled = await asyncio.to_thread(history.titled, job.base.source.repository, job.base.revision, tip, "")
    return {commit: one_line(titled[commit], 100) for commit in reversed(titled) if commit in own}


async def _commit(job: Job, branch: str, heads: Heads) -> str | None:
    """The tip itself, if that is all that it should be. None if there is nothing to commit."""
    base, source = job.base, job.base.source
    if not (job.changes or heads.is_kept):
        return None
    on_branch = changes_to(base, await source.base(heads.result)) if heads.result else {}
    made = await _undelivered(job)
    files, passing = (job.changes | made.artifacts, made.passing_versions()) if made else (job.changes, {})
    await _ask_if_sensitive(job, branch, await _unpushed(job, heads, files, on_branch), passing)
    changes = base.difference(await _with_lfs_pointers(job, files))
    if heads.is_kept:
        # A person may have committed a file that the run would keep back as an artifact.
        kept_back = (path for path in job.artifacts if path not in base.entries)
        changes = {path: on_branch[path] for path in kept_back if path in on_branch} | changes
    if heads.result and changes == on_branch and (heads.is_kept or not made):
        return heads.result
    if made:
        kept = heads.result if heads.is_kept else None
        return await made.finish(changes, kept, _message(job, bool(job.state.delivered)))
    if not (heads.result and heads.is_kept):
        # Made again after a crash, it is the same commit.
        started = datetime.fromisoformat(job.state.started_at)
        return (
            await source.commit(Commit(base.revision, changes, _message(job, False), started))
            if changes
            else None
        )
    files = {path: base.entry(path, changes) for path in {*changes, *on_branch}}
    has_base = await asyncio.to_thread(history.contains, source.repository, heads.result, base.revision)
    merged = None if has_base else base.revision
    return await source.commit(
        Commit(heads.result, files, _message(job, bool(job.state.delivered)), clock.now(), merged=merged)
    )


async def _undelivered(job: Job) -> "Undelivered | None":
    if not job.state.ground.git:
        return None
    from runner.mission.histories import Undelivered

    return await Undelivered.of(job)


async def _unpushed(job: Job, heads: Heads, files: Changes, on_branch: Changes) -> Changes:
    """An old branch also has what the base has since dropped. To bring that back is a new change."""
    same = {path for path, entry in files.items() if on_branch.get(path, "") == entry}
    if same and heads.result:
        repository = job.base.source.repository
        same &= set(await asyncio.to_thread(history.brought, repository, job.base.revision, heads.result))
    return {path: entry for path, entry in files.items() if path not in same}


async def _ask_if_sensitive(job: Job, branch: str, changes: Changes, passing: dict[str, Changes]) -> None:
    """`passing` has, by commit, what a later one replaces. CI can be run on any of them."""
    has_specs = not job.brief.mission.workspace.repository
    # Another repository may have a runner of its own, but there `templates` is just a folder.
    spec_folders = layout.top_folders(job.brief.pinned.root if has_specs else layout.OWN_ROOT)
    guarded = tuple(f"{each}/" for each in (*CI_FILES, *spec_folders, SECRET_RECIPIENTS))
    paths: Changes = {}
    diff = ""
    for commit, files in {"": changes, **passing}.items():
        if sensitive := {p: entry for p, entry in files.items() if f"{p.lower()}/".startswith(guarded)}:
            paths |= sensitive
            diff += f"Commit {commit} has this, which a later one changes again:\n" * bool(commit)
            # As text, or one NUL byte would hide a whole script from the person.
            diff += (await job.base.diff(sensitive, "--text")).decode(errors="backslashreplace")
    if not paths:
        return
    where = {} if has_specs else {"repository": job.base.source.link.remote.url}
    arguments = where | {"branch": branch, "files": list(paths), "diff": diff}
    why = "These files steer CI or the runner, and pushing them can run them before anyone has looked."
    decided = requests.permission(job.run, "deliver", "deliver", arguments, why=why, paths=list(paths))
    if refusal := requests.refusal(decided, f"the change to {one_line(', '.join(paths))}"):
        raise Failure("DeliveryRejected", refusal)


async def _with_lfs_pointers(job: Job, changes: Changes) -> Changes:
    if not (base := await job.merged_base()).uses_lfs:
        return changes
    source, checkout = base.source, await base.checkout()

    def upload() -> Changes:
        files = {path: entry for path, entry in changes.items() if entry and is_file(entry)}
        contents = ((path, source.read(files[path])) for path in lfs.tracked(checkout, files))
        return {
            path: source.store(mode_of(files[path]), lfs.upload(source.link, checkout, content))
            for path, content in contents
            if not content.startswith(lfs.POINTER)
        }

    return changes | await asyncio.to_thread(upload)


async def _push(job: Job, branch: str, heads: Heads, commit: str) -> str | None:
    """Gives the reason if it failed."""
    if commit == heads.result:
        return None
    if heads.result or job.brief.mission.deliver.branch or job.state.ground.git:
        await job.run.sync()  # which proves that the run is still ours, and records which commits are
    return await job.base.source.push(HEADS + branch, Update(heads.result, commit))


def _message(job: Job, is_follow_up: bool) -> str:
    """No model's text goes here, since a forge acts on phrases in a commit's message."""
    goal, state = job.state.started.goal.strip(), job.state
    if is_follow_up:
        number = sum(bool(each.delivered) for each in state.rounds)
        trailer = f"{state.trailer.strip()}{branches.FOLLOW_UP_MARK}{number}\n"
        return f"Follow up on what was asked\n\n{trailer}"
    subject = proposing.title_of(job)
    return "\n\n".join([subject, *([goal] if goal != subject else []), state.trailer])
