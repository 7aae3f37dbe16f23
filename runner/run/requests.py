"""Every wait for a person is a request in the journal, and ends with a decision there."""

from collections.abc import Sequence
from dataclasses import replace

import orjson

from runner.core import clock
from runner.core.ids import digest, nonce
from runner.models.messages import Json
from runner.run import events
from runner.run.context import Run
from runner.run.halts import Failure, Parked
from runner.run.matching import expiry
from runner.spec.kinds.base import RequestType

MAX_SUBJECT_BYTES = 300_000
FILE_PATIENCE_SECONDS = 7 * 86400


def decision(
    run: Run,
    step: str,
    type: RequestType,
    subject: Json,
    *,
    agent: str | None = None,
    why: str = "",
    paths: Sequence[str] = (),
    definition: Json | None = None,
) -> events.Decided:
    """The decision on this step. Until there is one the step is parked, and comes back here later."""
    if known := run.state.steps.get(step):
        if known.decided is None:
            raise Parked(known.asked.id)
        return known.decided
    if len(orjson.dumps(subject)) > MAX_SUBJECT_BYTES:
        # To cut it would be to ask for approval of what nobody saw.
        raise Failure(
            "RequestTooLarge", f"This {type} needs a decision, but is too large to show to a person."
        )
    started = run.state.started
    asked = events.Requested("", step, type, started.revision, subject, nonce(), "", clock.later(0))
    # The digest must be of what is stored.
    asked = run.redacted(replace(asked, agent=agent, why=why, paths=list(paths), definition=definition))
    asked.digest, asked.expires_at = seal(run.id, asked), expiry(run.catalogs(), started, asked)
    if type == "file" and not asked.expires_at:
        asked.expires_at = clock.later(FILE_PATIENCE_SECONDS)
    asked.id = f"{run.id}-{type}-{asked.digest[-6:]}"
    run.emit(asked)
    raise Parked(asked.id)


def action_step(step: str, tool: str, arguments: Json) -> str:
    """A decision covers these arguments, at this step, and nothing else."""
    return f"{step}/{digest({'tool': tool, 'arguments': arguments})[-16:]}"


def permission(
    run: Run,
    step: str,
    tool: str,
    arguments: Json,
    *,
    agent: str | None = None,
    why: str = "",
    paths: Sequence[str] = (),
    definition: Json | None = None,
    preview: Json | None = None,
) -> events.Decided:
    step, subject = action_step(step, tool, arguments), {"tool": tool, "arguments": arguments}
    subject |= {"preview": preview} if preview else {}
    return decision(run, step, "action", subject, agent=agent, why=why, paths=paths, definition=definition)


def refusal(decided: events.Decided, what: str) -> str | None:
    if decided.decision == "approved":
        return None
    if decided.decision == "expired":
        return f"Nobody decided in time, which counts as refusing {what}."
    return f"A person refused {what}." + (f" Their reason: {decided.reason}" if decided.reason else "")


def decide(run: Run, decided: events.Decided) -> None:
    request = run.state.requests.get(decided.id)
    if request and request.decided is None:
        run.emit(decided)
        run.decided.set()


def withdraw(run: Run, request: events.Requested, why: str) -> None:
    decide(run, events.Decided(request.id, "withdrawn", reason=why))


def seal(run_id: str, request: events.Requested) -> str:
    sealed = [run_id, request.step, request.type, request.revision, request.subject, request.nonce]
    return digest([*sealed, request.definition] if request.definition else sealed)


def shown(run_id: str, request: events.Requested) -> Json:
    """What an Approval file shows of a request."""
    return {
        "run": run_id,
        "revision": request.revision,
        "type": request.type,
        "subject": request.subject,
        "digest": request.digest,
    }
