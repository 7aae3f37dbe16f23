"""Where an operation takes place, for an agent or a person: a copy of the files, and its journal."""

import asyncio
from dataclasses import dataclass

from runner.run import events
from runner.run.shell import Shell
from runner.run.task import Task
from runner.versioning import operations, standing
from runner.versioning.bench import Bench, Json, Terms
from runner.versioning.faults import Fault, listed
from runner.versioning.operations import Plan
from runner.versioning.protocol import Request
from runner.workspace.changes import Changes
from runner.workspace.copy import Copy
from runner.workspace.repo import MAIN, folder_of


@dataclass(frozen=True)
class Place:
    shell: Shell
    task: Task | None  # None for what the run has merged
    copy: Copy
    terms: Terms

    async def look(self, request: Request) -> Json:
        result = await asyncio.to_thread(lambda: operations.look(self.bench(), request))
        for each in result.get("worktrees", ()):
            each |= {"state": "drifted"} if self.copy.is_unlinked(each["name"]) else {}
        return result

    async def plan(self, request: Request) -> Plan:
        plan = await asyncio.to_thread(lambda: operations.plan(self.bench(), request))
        cleared = plan.bench.cleared
        for name in filter(self.copy.is_unlinked, cleared or [getattr(request, "worktree", None) or MAIN]):
            raise Fault("drifted", f"{folder_of(name)}.git was changed. Delete it, and it is put back.")
        changes = {} if cleared else await asyncio.to_thread(self._placed, plan)
        if ignored := await self.copy.endangered(changes, cleared):
            cause = f"Ignored files would be lost: {listed(self.terms.visible(ignored)) or 'hidden ones'}."
            raise Fault("ignored_collision", f"{cause} No checkpoint has them. Move or delete them first.")
        return plan

    async def record(self, plan: Plan, effect: str, receipt: str | None) -> None:
        """With this one event the operation has happened. The folder is only a cache of it."""
        run = self.shell.run
        left, placed = await asyncio.to_thread(
            lambda: (standing.left_by(plan.bench, run.state), self._placed(plan))
        )
        changed = events.GitChanged(effect, plan.request.operation, left, plan.files, receipt)
        run.emit(changed, self.task.id if self.task else None)
        await self.copy.place(placed, plan.bench.repo.worktrees.keys() - {MAIN})

    def _placed(self, plan: Plan) -> Changes:
        """From the workspace's root. A new worktree starts from the base, whose files are known."""
        objects, base, placed = plan.bench.objects, self.copy.base, Changes()
        for name, tree in plan.bench.trees.items():
            prefix, before = folder_of(name), plan.before.get(name)
            changes = objects.changes(before or objects.tree(base.revision), tree)
            files = changes if before else {**base.entries, **changes}
            placed |= {prefix + path: entry for path, entry in files.items()}
        return placed

    def bench(self) -> Bench:
        run = self.shell.run
        return standing.bench_of(run.state, self.task, run.source, self.terms)
