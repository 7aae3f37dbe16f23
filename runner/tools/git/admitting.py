"""What the policies say of an operation, and the approval that it needs."""

from collections.abc import Iterable, Sequence

from runner.run import events, requests
from runner.run.context import Run
from runner.run.matching import Call
from runner.run.shell import UNCONFINED
from runner.spec.kinds.git import GIT
from runner.tools import policy
from runner.tools.desk import TaskDesk
from runner.tools.gate import Refused
from runner.tools.git.performing import STALE, Proposal, arguments_of
from runner.tools.git.presenting import presented
from runner.versioning.faults import Fault, listed
from runner.versioning.operations import Plan
from runner.versioning.protocol import Request


def verdict(run: Run, agent: str | None, proposal: Proposal, *, is_persons: bool = False) -> policy.Verdict:
    call = Call(run.state.started, agent, GIT, proposal.arguments, proposal.paths)
    ruled = policy.of_git(run.catalogs(), call, proposal.command, is_persons=is_persons)
    unconfined = policy.Verdict("requireApproval", UNCONFINED)
    return policy.strictest([unconfined, ruled]) if proposal.is_unconfined else ruled


def admit_look(desk: TaskDesk, request: Request) -> None:
    run, paths = desk.shell.run, getattr(request, "paths", [])
    call = Call(run.state.started, desk.task.agent, GIT, arguments_of(request), paths)
    desk.gate.admit(call, policy.of_git(run.catalogs(), call))


def admit(desk: TaskDesk, proposal: Proposal) -> str | None:
    run, agent = desk.shell.run, desk.task.agent
    ruled, shown = verdict(run, agent, proposal), None
    if ruled.decision == "requireApproval" or (ruled.decision == "allow" and asked_at(run, desk.step)):
        shown = presented(run, proposal.arguments, proposal.preview)
    call = Call(run.state.started, agent, GIT, proposal.arguments, proposal.paths)
    return desk.gate.admit(call, ruled, proposal.definition, shown)


def vet_step(run: Run, agents: Iterable[str | None], plan: Plan) -> None:
    """Nobody can be asked in the middle of a recipe's run."""
    for agent in agents:
        if barred := policy.barred(run.catalogs(), Call(run.state.started, agent, "write"), plan.paths):
            cause = f"The next commit changes {listed(barred)}, which a policy guards."
            raise Fault("not_allowed", f"{cause} Go on with bisect_good, bisect_bad or bisect_skip.")


def asked_at(run: Run, step: str) -> list[events.Requested]:
    return [each.asked for each in run.state.requests.values() if each.asked.step.startswith(f"{step}/")]


def heed_refusal(run: Run, asked: Sequence[events.Requested]) -> None:
    """A person's no, and their reason, count whatever has changed since."""
    for known in (run.state.steps.get(each.step) for each in asked):
        if known and known.decided and (refusal := requests.refusal(known.decided, "this call")):
            raise Refused(f"Not run. {refusal}")


def void(run: Run, asked: Sequence[events.Requested]) -> None:
    """Their previews no longer hold, so no decision on them may count."""
    for request in (each for each in asked if run.state.steps.get(each.step) is run.state.requests[each.id]):
        if not (known := run.state.requests[request.id]).decided:
            requests.withdraw(run, request, STALE)
        elif known.is_approved:
            run.emit(events.Lapsed(request.id, STALE))
