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
    command, steps, ending = bisecting.script(bench, request.recipe), list[Json](), dict[str, str]()
    bench.enter(request.worktree)
    try:
        while len(steps) < request.max_steps and "suspects" in await asyncio.to_thread(
            looking.under_way, bench
        ):
            await place.shell.run.before_step()
            outcome = await _try(place, command, request)
            ending = {"last_output": clip(outcome.output, OUTPUT_CHARS)}
            if not (verdict := judging.verdict(command, outcome.exit_code, outcome.output)):
                how = (
                    "was stopped"
                    if outcome.exit_code is None
                    else f"ended with exit code {outcome.exit_code}"
                )
                cause = f"The recipe {how} on {bench.here.head}, which is no verdict."
                raise Fault("git_failed", f"{cause} Its output:\n{ending['last_output']}")
            mark = {"operation": f"bisect_{verdict}", "worktree": request.worktree}
            vet(plan := await place.plan(BisectMark.model_validate(mark)))
            await place.record(plan, effect, None)
            steps.append(
                showing.commit(bench, bench.here.head) | {"verdict": verdict, "exit_code": outcome.exit_code}
            )
            bench = plan.bench
    except Fault as fault:
        kept = f"The verdicts on {plural(len(steps), 'commit')} are kept. " if steps else ""
        raise Fault(fault.code, kept + fault.message) from fault
    status = await place.look(Status(operation="status", worktree=request.worktree))
    summary = f"The recipe judged {plural(len(steps), 'commit')}."
    return {
        "summary": summary,
        "steps": steps,
        **ending,
        **{name: part for name, part in status.items() if part},
    }


async def _try(place: Place, command: str, request: BisectRun) -> Outcome:
    if request.worktree:
        command = f"cd {shlex.quote(folder_of(request.worktree))} || exit {judging.CANNOT_START}\n{command}"
    shell = await mirrored(place.shell, place.task, place.copy)
    async with place.copy.tried() as root:
        return await shell.execute(f"{_KEEP_GO_CACHE}\n{command}", root, request.timeout_seconds, env=ENV)
