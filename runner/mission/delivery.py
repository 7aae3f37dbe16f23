"""Delivers a run's changes as one commit on its result branch. Doing it twice changes nothing."""

import asyncio
from datetime import datetime

from runner.core.errors import RunnerError
from runner.core.text import one_line
from runner.git import lfs
from runner.git.link import Update
from runner.git.repository import Commit, mode_of
from runner.mission.job import Job
from runner.run import events, requests
from runner.run.halts import Failure
from runner.spec import layout
from runner.workspace.changes import Changes, matcher

# Pushing a change to these can run it with the repository's secrets, before anyone has looked.
CI_FILES = (
    *(".github", ".gitea", ".forgejo", ".gitlab", ".circleci", ".buildkite", ".woodpecker", ".ci"),
    *(".gitlab-ci.yml", ".woodpecker.yml", ".woodpecker.yaml", ".drone.yml", ".travis.yml", "jenkinsfile"),
    *("azure-pipelines.yml", "bitbucket-pipelines.yml"),
)
LARGE_ARTIFACT_BYTES = 2**20


def result_branch(run_id: str) -> str:
    return f"runner/result/{run_id}"


async def deliver(job: Job) -> None:
    base, is_artifact = job.base, matcher(job.brief.mission.artifacts)
    artifacts = {path: entry for path, entry in job.state.files.items() if entry and is_artifact(path)}
    # A tracked file is delivered too, or the branch would not be what the checks passed.
    kept_back = artifacts.keys() - base.entries.keys()
    changes = {
        path: entry for path, entry in base.difference(job.state.files).items() if path not in kept_back
    }
    branch = commit = None
    if changes and not job.is_rehearsal:
        await _ask_if_sensitive(job, changes)
        await job.run.before_effect()
        changes = job.base.difference(await _with_lfs_pointers(job, changes))
    if changes:
        started = datetime.fromisoformat(job.state.started_at)
        message = _message(job)
        commit = await job.base.source.commit(Commit(job.base.revision, changes, message, started))
    if commit and not job.is_rehearsal:
        branch = result_branch(job.run.id)
        await _push(job, f"refs/heads/{branch}", commit)
    large = [path for path, entry in artifacts.items() if len(base.source.read(entry)) > LARGE_ARTIFACT_BYTES]
    delivered = events.Delivered(branch, commit, list(changes), artifacts, large)
    if branch and job.propose:
        delivered.pull_request = await job.propose(job.run, delivered)
    job.run.emit(delivered)


async def _ask_if_sensitive(job: Job, changes: Changes) -> None:
    guarded = {*CI_FILES, *layout.top_folders(job.brief.pinned.root)}
    sensitive = {path: entry for path, entry in changes.items() if path.split("/")[0].lower() in guarded}
    if not sensitive:
        return
    # As text, or one NUL byte would hide a whole script from the person.
    diff = (await job.base.diff(sensitive, "--text")).decode(errors="backslashreplace")
    arguments = {"branch": result_branch(job.run.id), "files": list(sensitive), "diff": diff}
    why = "These files steer CI or the runner, and pushing them can run them before anyone has looked."
    decided = requests.permission(job.run, "deliver", "deliver", arguments, why=why, paths=list(sensitive))
    if refusal := requests.refusal(decided, f"the change to {one_line(', '.join(sensitive))}"):
        raise Failure("DeliveryRejected", refusal)


async def _with_lfs_pointers(job: Job, changes: Changes) -> Changes:
    if not job.base.uses_lfs:
        return changes
    source, checkout = job.base.source, await job.base.checkout()

    def upload() -> Changes:
        files = {path: entry for path, entry in changes.items() if entry and entry.startswith("100")}
        return {
            path: source.store(
                mode_of(files[path]), lfs.upload(source.link, checkout, source.read(files[path]))
            )
            for path in lfs.tracked(checkout, files)
        }

    return changes | await asyncio.to_thread(upload)


async def _push(job: Job, ref: str, commit: str) -> None:
    source = job.base.source
    refusal = await source.push(ref, Update(None, commit))
    if refusal is None:
        return
    tip = (await asyncio.to_thread(source.link.refs, ref)).tips.get(ref)
    if tip and tip != commit:
        await source.base(tip)
        if not source.repository.read(tip).endswith(_trailer(job).encode()):
            raise RunnerError(f"The branch {ref} holds someone else's work.", "Rename or delete it.")
        # An earlier holder delivered this and vanished. The push proves that the run is ours to deliver now.
        await job.run.sync()
        refusal = await source.push(ref, Update(tip, commit))
    if refusal and tip != commit:
        raise RunnerError(
            f"Could not push {ref}: {refusal}", "Check that you may push runner/result/* branches."
        )


def _message(job: Job) -> str:
    """No model's text goes here, since a forge acts on phrases in a commit's message."""
    goal = job.state.started.goal.strip()
    subject = one_line(goal.partition("\n")[0], 72)
    return "\n\n".join([subject, *([goal] if goal != subject else []), _trailer(job)])


def _trailer(job: Job) -> str:
    return f"Run: {job.run.id}\nRun-Started: {job.state.started_at}\n"
