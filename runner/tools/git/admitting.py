"""What the policies say of an operation, and the approval that it needs."""

from collections.abc import Iterator, Sequence

from runner.core.text import clip
from runner.run import events, requests
from runner.run.context import Run
from runner.run.matching import Call
from runner.run.shell import UNCONFINED
from runner.spec.kinds.git import GIT
from runner.tools import policy
from runner.tools.desk import TaskDesk
from runner.tools.git.performing import STALE, definition_of
from runner.versioning.bench import Json
from runner.versioning.faults import Fault, listed
from runner.versioning.operations import Plan

SHOWN_PATCH_CHARS = 40_000


def verdict(run: Run, agent: str | None, plan: Plan, *, is_unconfined: bool = False) -> policy.Verdict:
    """The strictest for any one path, so that a rule which allows one does not allow the rest with it."""
    catalogs, arguments = run.catalogs(), plan.request.arguments
    paths: Sequence[str] = plan.paths if any(each.policies for each in catalogs) else ()

    def calls() -> Iterator[tuple[str, Json, list[str]]]:
        yield from ((GIT, arguments, [path]) for path in paths) if paths else [(GIT, arguments, [])]
        yield from (("write", {"path": path}, [path]) for path in paths)
        if command := plan.outcome.details.get("command"):
            yield "run", {"command": command}, []

    verdicts = [policy.verdict(catalogs, Call(run.state.started, agent, *each)) for each in calls()]
    if is_unconfined and "command" in plan.outcome.details:
        verdicts.insert(0, policy.Verdict("requireApproval", UNCONFINED))
    return policy.strictest(verdicts)


def admit(desk: TaskDesk, plan: Plan, preview: Json, *, is_unconfined: bool) -> str | None:
    run, agent = desk.shell.run, desk.task.agent
    ruled = verdict(run, agent, plan, is_unconfined=is_unconfined)
    call = Call(run.state.started, agent, GIT, plan.request.arguments, plan.paths)
    shown = preview | ({"patch": clip(preview["patch"], SHOWN_PATCH_CHARS)} if "patch" in preview else {})
    return desk.gate.admit(call, ruled, definition_of(plan), shown)


def vet_step(desk: TaskDesk, plan: Plan) -> None:
    """Nobody can be asked in the middle of a recipe's run."""
    run = desk.shell.run
    writing = Call(run.state.started, desk.task.agent, "write")
    if barred := policy.barred(run.catalogs(), writing, plan.paths):
        cause = f"The next commit changes {listed(barred)}, which a policy guards."
        raise Fault("not_allowed", f"{cause} Go on with bisect_good, bisect_bad or bisect_skip.")


def asked_at(run: Run, step: str) -> list[events.Requested]:
    return [each.asked for each in run.state.requests.values() if each.asked.step.startswith(f"{step}/")]


def void(run: Run, asked: Sequence[events.Requested]) -> None:
    """Their previews no longer hold, so no decision on them may count."""
    for request in (each for each in asked if run.state.steps.get(each.step) is run.state.requests[each.id]):
        if not (known := run.state.requests[request.id]).decided:
            requests.withdraw(run, request, STALE)
        elif known.is_approved:
            run.emit(events.Lapsed(request.id, STALE))
