"""Every wait for a person is a request in the journal, and ends with a decision there."""

import orjson

from runner.core.ids import digest, nonce
from runner.models.messages import Json
from runner.run import events
from runner.run.context import Run
from runner.run.halts import Failure, Parked
from runner.spec.kinds import Approval
from runner.spec.kinds.base import RequestType

MAX_SUBJECT_BYTES = 300_000


def decision(run: Run, step: str, type: RequestType, subject: Json) -> events.Decided:
    """The decision on this step. Until there is one the step is parked, and comes back here later."""
    for request in run.state.requests.values():
        if request.asked.step == step:
            if request.decided is None:
                raise Parked(request.asked.id)
            return request.decided
    if len(orjson.dumps(subject)) > MAX_SUBJECT_BYTES:
        # To cut it would be to ask for approval of what nobody saw.
        raise Failure(
            "RequestTooLarge", f"This {type} needs a decision, but is too large to show to a person."
        )
    salt, revision = nonce(), run.state.started.revision
    sealed = digest([run.id, step, type, revision, subject, salt])
    request_id = f"{run.id}-{type}-{sealed[-6:]}"
    run.emit(events.Requested(request_id, step, type, revision, subject, salt, sealed))
    raise Parked(request_id)


def permission(run: Run, step: str, tool: str, arguments: Json) -> events.Decided:
    """A decision that covers these arguments, at this step, and nothing else."""
    subject = {"tool": tool, "arguments": arguments}
    return decision(run, f"{step}/{digest(subject)[-16:]}", "action", subject)


def decide(run: Run, decided: events.Decided) -> None:
    request = run.state.requests.get(decided.id)
    if request and request.decided is None:
        run.emit(decided)
        run.decided.set()


def shown(run_id: str, request: events.Requested) -> Json:
    """What an Approval file shows of a request."""
    return {
        "run": run_id,
        "revision": request.revision,
        "type": request.type,
        "subject": request.subject,
        "digest": request.digest,
    }


def differences(approval: Approval, run_id: str, request: events.Requested) -> list[str]:
    """The fields in which a file departs from the request. It counts only if there are none."""
    return [field for field, value in shown(run_id, request).items() if getattr(approval, field) != value]
