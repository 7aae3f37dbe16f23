"""`bisect_run`: a recipe judges commit after commit. Each verdict is journalled, so none is lost."""

import asyncio
import shlex
from collections.abc import Callable

from runner.core.text import clip, plural
from runner.sandbox.command import Outcome
from runner.tools.git.mirroring import mirrored
from runner.tools.git.place import Place
from runner.versioning import bisecting, judging, looking, showing
from runner.versioning.bench import Json
from runner.versioning.faults import Fault
from runner.versioning.operations import Plan
from runner.versioning.protocol import BisectMark, BisectRun, Status
from runner.workspace.ignore import OUTPUT_FOLDER
from runner.workspace.repo import folder_of

OUTPUT_CHARS = 2000
ENV = {"PYTHONDONTWRITEBYTECODE": "1"}  # no commit is to be judged by what another compiled
# Each command has a new home, where Go would build its standard library again. Its cache goes by content.
_KEEP_GO_CACHE = f'export GOCACHE="${{GOCACHE:-$PWD/{OUTPUT_FOLDER}/go-build}}"'


async def run(place: Place, request: BisectRun, effect: str, vet: Callable[[Plan], None]) -> Json:
    bench = await asyncio.to_thread(place.bench)
    bench.enter(request.worktree)
    command, steps, outputs = bisecting.script(bench, request.recipe), list[Json](), dict[str, str]()
    try:
        for _ in range(request.max_steps):
            if "suspects" not in await asyncio.to_thread(looking.under_way, bench):
                break
            await place.shell.run.before_step()
            outcome, head = await _try(place, command, request), bench.here.head
            verdict = _verdict(command, outcome, head)
            mark = {"operation": f"bisect_{verdict}", "worktree": request.worktree}
            vet(plan := await place.plan(BisectMark.model_validate(mark)))
            await place.record(plan, effect, None)
            steps.append(showing.commit(bench, head) | {"verdict": verdict, "exit_code": outcome.exit_code})
            if verdict != "good":  # the latest bad commit is the earliest in history
                outputs[f"{verdict}_output"] = clip(outcome.output, OUTPUT_CHARS)
            bench = plan.bench
    except Fault as fault:
        kept = f"The verdicts on {plural(len(steps), 'commit')} are kept. " if steps else ""
        raise Fault(fault.code, kept + fault.message) from fault
    status = await place.look(Status(operation="status", worktree=request.worktree))
    result = {"summary": f"The recipe judged {plural(len(steps), 'commit')}.", "steps": steps}
    return result | {name: part for name, part in (outputs | status).items() if part}


def _verdict(command: str, outcome: Outcome, commit: str) -> judging.Verdict:
    if verdict := judging.verdict(command, outcome.exit_code, outcome.output):
        return verdict
    how = "was stopped" if outcome.exit_code is None else f"ended with exit code {outcome.exit_code}"
    cause = f"The recipe {how} on {commit}, which is no verdict."
    raise Fault("git_failed", f"{cause} Its output:\n{clip(outcome.output, OUTPUT_CHARS)}")


async def _try(place: Place, command: str, request: BisectRun) -> Outcome:
    if request.worktree:
        command = f"cd {shlex.quote(folder_of(request.worktree))} || exit {judging.CANNOT_START}\n{command}"
    shell = await mirrored(place.shell, place.task, place.copy)
    async with place.copy.tried() as root:
        return await shell.execute(f"{_KEEP_GO_CACHE}\n{command}", root, request.timeout_seconds, env=ENV)
