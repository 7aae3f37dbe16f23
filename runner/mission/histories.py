"""What hand-in and delivery do with the history that agents made. Only a run that has any imports this."""

import asyncio
from dataclasses import dataclass, replace
from typing import Self

from runner.mission.branches import is_news
from runner.mission.job import Job
from runner.mission.terms import beside
from runner.run import events
from runner.run.task import Task
from runner.versioning import finishing, handing, standing
from runner.versioning.bench import Bench, Terms
from runner.workspace.changes import Changes, protector
from runner.workspace.repo import Target


def _bench(job: Job, task: Task | None) -> Bench:
    return standing.bench_of(job.state, task, job.base.source, Terms(standing.started(job.state)))


async def unfinished(job: Job, task: Task) -> list[str]:
    return await asyncio.to_thread(lambda: handing.unfinished(_bench(job, task)))


async def with_history(job: Job, task: Task, merged: events.Merged) -> events.Merged:
    return await asyncio.to_thread(_with_history, job, task, merged)


def _with_history(job: Job, task: Task, merged: events.Merged) -> events.Merged:
    state, now = job.state, job.state.round
    bench = own = _bench(job, task)
    handing.unfinished(own)  # for the conflicts that were edited away
    if state.ground.git != task.git_start:
        bench = _bench(job, None)
        if task.git != task.git_start:
            bench.made += own.made
            if lost := "; ".join(handing.join(bench, task.git_start, own.repo)):
                merged = replace(merged, remark=f"The history of subtask {merged.subtask} lost {lost}.")
    # The files of those who still work count from the old base.
    is_last = {*now.answers, *now.failures}.issuperset(beside(now, merged.subtask))
    if bench.repo.target and is_last:
        merged = _on_target(job, task, bench, merged)
    return replace(merged, git=standing.left_by(bench, state))


def _on_target(job: Job, task: Task, bench: Bench, merged: events.Merged) -> events.Merged:
    objects, target, is_protected = bench.objects, bench.repo.target, protector(job.protect)
    assert target
    base = objects.tree(job.base.revision)
    before, made = objects.edited(base, job.state.files), objects.edited(base, task.start | task.files)
    protected, conflicts = handing.protected_on(bench, before, target.commit, is_protected)
    files = objects.edited(before, merged.files | protected)
    undone = [path for path, entry in objects.changes(files, made).items() if is_protected(path, entry)]
    bench.repo = handing.settled(bench.repo)
    changes = objects.changes(objects.tree(target.commit), files)
    target = replace(target, is_tip=_is_tip(job, bench, target))
    return replace(merged, files=changes, protected=sorted({*undone, *conflicts}), target=target)


def _is_tip(job: Job, bench: Bench, target: Target) -> bool:
    """Asked only now, or any push to that branch would void the approval of the rebase."""
    if target.branch not in bench.upstream.branches:
        return False
    trees = map(bench.objects.tree, (target.commit, bench.upstream.tip("branch", target.branch)))
    return not is_news(job, bench.objects.changes(*trees))


def in_line_with(job: Job, base: str) -> events.GitState | None:
    """The run's history on top of its next base, if that takes no merge. It may block."""
    bench = _bench(job, None)
    return standing.left_by(bench, job.state) if handing.follow(bench, base) else None


@dataclass(frozen=True)
class Undelivered:
    """The run's history, aligned with its base and its result branch."""

    job: Job
    bench: Bench
    commits: list[str]

    @classmethod
    async def of(cls, job: Job) -> Self | None:
        bench = await asyncio.to_thread(_bench, job, None)
        commits = await asyncio.to_thread(finishing.undelivered, bench)
        return cls(job, bench, commits) if commits else None

    @property
    def artifacts(self) -> Changes:
        """Those that a copied commit brought. They are delivered like any other file."""
        entry, head = self.bench.objects.entry, self.bench.head
        return self.job.base.difference({p: new for p, new in self.job.artifacts.items() if entry(head, p)})

    def passing_versions(self) -> dict[str, Changes]:
        """By commit, the files that neither the base nor the result has in that form."""
        base, state = self.job.base, self.job.state

        def passing(changes: Changes) -> Changes:
            versions = base.difference(changes).items()
            return {path: new for path, new in versions if new != base.entry(path, state.files)}

        own = [each for each in self.commits if each in state.ground.commits or each in self.bench.made]
        return {commit: passing(changes) for commit, changes in finishing.written(self.bench, own)}

    async def finish(self, changes: Changes, kept: str | None, message: str) -> str:
        base, objects = self.job.base.revision, self.bench.objects
        tree, below = objects.edited(objects.tree(base), changes), [*filter(None, [kept]), base]
        return await asyncio.to_thread(finishing.finish, self.bench, tree, below, message)
