"""`bisect_run`: a recipe judges commit after commit. Each verdict is journalled, so none is lost."""

import asyncio
import shlex
from collections.abc import Callable

from runner.core.text import clip, plural
from runner.sandbox.command import Outcome
from runner.tools.git.place import Place
from runner.versioning import bisecting, looking, showing
from runner.versioning.bench import Json
from runner.versioning.faults import Fault
from runner.versioning.operations import Plan
from runner.versioning.protocol import BisectMark, BisectRun, Status
from runner.workspace.errors import FileError
from runner.workspace.repo import folder_of

OUTPUT_CHARS = 2000
# Python takes a file for unchanged if its size and its second are, and commits come faster than that.
ENV = {"PYTHONDONTWRITEBYTECODE": "1"}


async def run(place: Place, request: BisectRun, effect: str, vet: Callable[[Plan], None]) -> Json:
    bench = await asyncio.to_thread(place.bench)
    script, steps, ending = bisecting.script(bench, request.recipe), list[Json](), dict[str, str]()
    if request.worktree:
        script = f"cd {shlex.quote(folder_of(request.worktree))} || exit 126\n{script}"
    bench.enter(request.worktree)
    try:
        while len(steps) < request.max_steps and "suspects" in await asyncio.to_thread(
            looking.under_way, bench
        ):
            await place.shell.run.before_step()
            outcome = await _try(place, script, request.timeout_seconds)
            ending = {"last_output": clip(outcome.output, OUTPUT_CHARS)}
            if not (verdict := bisecting.verdict_of(outcome.exit_code)):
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


async def _try(place: Place, script: str, seconds: int) -> Outcome:
    """What the recipe changes in files that count is put back."""
    before = place.copy.changes
    try:
        async with place.copy.lent() as loan:
            outcome = await place.shell.execute(script, loan.root, seconds, env=ENV)
    except FileError as error:
        raise Fault(
            "git_failed", f"The recipe's changes were undone, and ignored files are gone. {error}"
        ) from error
    await place.copy.place({path: place.copy.base.entry(path, before) for path in place.copy.take_changes()})
    return outcome
