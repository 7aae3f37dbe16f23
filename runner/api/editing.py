"""A person's change to one file of a suspended run, under the rules that hold for its agents."""

import asyncio
import posixpath
from contextlib import suppress

from runner.api import confirming
from runner.api.browsing import find_point, with_files
from runner.api.controlling import MAX_RACES, require_text
from runner.api.looking import find_run
from runner.api.versioning import holding
from runner.core.errors import Forbidden, NotFound, RunnerError, Unacceptable, UsageError
from runner.core.ids import nonce
from runner.core.secrets import REDACTED
from runner.git.repository import SUBMODULE, mode_of
from runner.mission.copies import copy_of, files_of
from runner.mission.job import Job
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.run import events, segments
from runner.run.halts import LeaseLost
from runner.run.summary import Summary
from runner.workspace.changes import MAX_FILE_BYTES, Changes, protector
from runner.workspace.copy import Copy
from runner.workspace.errors import FileError
from runner.workspace.repo import WORKTREES


def edit(site: Site, name: str, path: str, content: bytes | None) -> Summary:
    """Of the files that `browsing` shows as the newest. Without content, the file is deleted."""
    require_text("The path", path)
    if len(content or b"") > MAX_FILE_BYTES:
        raise Unacceptable(f"A file of a workspace is at most {MAX_FILE_BYTES >> 20} MB.")
    observer = Observer(site)
    for _ in range(MAX_RACES):
        run = with_files(find_run(world := observer.observe(), name))
        if run.phase != "Suspended" or run.lease:
            cause = f"{run.run} is {run.phase}, and only a suspended run's files can be changed."
            raise UsageError(cause, "" if run.finished_at else f"Use `runner suspend {run.run}` first.")
        with suppress(LeaseLost):
            asyncio.run(_edit(observer, world, run, path, content))
            return run
    raise RunnerError(f"Other runners keep changing {name}.", "Try again.")


async def _edit(observer: Observer, world: World, summary: Summary, path: str, content: bytes | None) -> None:
    task_id = find_point(segments.load(world.state, summary), None).task
    async with holding.opened(observer, world, summary) as job:
        run, task, user = job.run, job.state.tasks[task_id] if task_id else None, observer.site.user
        text = (content or b"").decode(errors="replace")
        if REDACTED in run.holder.redactor.text(f"{path}\n{text}"):
            cause = f"It has a secret in it, or {REDACTED} in the place of one, and would be kept."
            raise Unacceptable(cause, "Leave that out.")
        async with await copy_of(job, await files_of(job, task), with_setup=False) as copy:
            changes = _removal(copy, path) if content is None else await _writing(copy, path, content)
        _require_deliverable(job, changes)
        [located] = changes
        confirming.admit(run, task, "write", {"path": path, "content": text}, [located])
        async with holding.claimed(run):
            run.emit(events.Edited(changes, user), task_id)
            told = f"A person {'deleted' if content is None else 'wrote'} the file {located!r}. Look again."
            run.emit(events.Messaged(nonce(), told, user, "runner"))


async def _writing(copy: Copy, path: str, content: bytes) -> Changes:
    try:
        await copy.write(path, content)
    except FileError as error:
        raise Unacceptable(str(error)) from error
    if not (changes := copy.take_changes()):
        raise Unacceptable(f"{path} is ignored, so no checkpoint would keep it.", "Choose another path.")
    return changes


def _removal(copy: Copy, path: str) -> Changes:
    """A link goes itself, and not what it points to."""
    entry = copy.entry(path := posixpath.normpath(path))
    if not entry or mode_of(entry) == SUBMODULE:
        raise NotFound(f"There is no file {path} in the workspace.", "`runner workspace tree` lists them.")
    return {path: None}


def _require_deliverable(job: Job, changes: Changes) -> None:
    for path, entry in changes.items():
        if protector(job.protect)(path, entry):
            raise Forbidden(f"{path} is protected, so a change to it would be thrown away.")
        if path.partition("/")[0] == WORKTREES:
            raise Unacceptable(f"{path} is in another worktree, which is never delivered.")
