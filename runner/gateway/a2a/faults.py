"""Refusals as the protocol's errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from a2a.server.context import ServerCallContext
from a2a.utils import errors
from pydantic import ValidationError

from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal
from runner.core.text import clip
from runner.shapes.base import Code

_ERRORS: dict[Code, type[errors.A2AError]] = {
    "not_found": errors.TaskNotFoundError,
    "invalid_request": errors.InvalidParamsError,
    "too_large": errors.InvalidParamsError,
    "idempotency_conflict": errors.InvalidParamsError,
    "internal": errors.InternalError,
    "unavailable": errors.InternalError,
}
# Clients know these by their HTTP status, and may try again.
_OF_HTTP: set[Code] = {"unauthenticated", "rate_limited", "unavailable"}
_WORDS = {
    r"`GET /v1/runs`": "ListTasks",
    r"`GET /v1/missions`": "The extended card",
    r"`GET /v1/approvals/[^`]+` says why": "Get the task again",
    r"Send it to `POST /v1/approvals/[^`]+/file`": "Send it as a file part",
    r"Idempotency-Key|(?<=a new )key": "messageId",
}


@contextmanager
def calling(context: ServerCallContext) -> Iterator[Caller]:
    """The SDK would send the text of any other error to the caller."""
    state = context.state["request"].scope["state"]
    try:
        yield state["caller"]
    except errors.A2AError:
        raise
    except Exception as error:
        refusal = state["service"].refusal_of("a2a", _invalid(error))
        if refusal.code in _OF_HTTP:
            state["refusal"] = refusal
        text = f"{refusal.code}: {refusal.cause} {refusal.suggestion}".strip()
        for rest, own in _WORDS.items():
            text = re.sub(rest, own, text)
        kind = _ERRORS.get(refusal.code, errors.InvalidRequestError)
        raise kind(clip(text, 5000), {"code": refusal.code}) from None


def _invalid(error: Exception) -> Exception:
    if not (isinstance(error, ValidationError) and error.title in ("Submission", "Decision", "Message")):
        return error
    return Refusal.invalid(error.errors(), "Nothing was done.")
