"""Why a caller does not get what it asked for. No refusal names a path or an address of this machine."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from runner.core.errors import InvalidSpecs, RunnerError, UsageError
from runner.shapes.base import Code

STATUSES: dict[Code, int] = {
    "unauthenticated": 401,
    "forbidden": 403,
    "read_only": 403,
    "not_found": 404,
    "gone": 410,
    "method_not_allowed": 405,
    "conflict": 409,
    "idempotency_conflict": 409,
    "in_progress": 409,
    "too_large": 413,
    "unsupported_media_type": 415,
    "bad_host": 421,
    "invalid_request": 422,
    "rate_limited": 429,
    "internal": 500,
    "unavailable": 503,
}


class Refusal(RunnerError):
    def __init__(self, code: Code, cause: str, suggestion: str = "", retry_seconds: int = 5) -> None:
        super().__init__(cause, suggestion)
        self.code, self.retry_seconds = code, retry_seconds

    @classmethod
    def invalid(cls, faults: Sequence[Mapping[str, Any]], suggestion: str = "") -> "Refusal":
        """From pydantic's errors."""
        said = ((".".join(map(str, each["loc"]))[:200], each["msg"]) for each in faults[:10])
        cause = " ".join(f"{place}: {fault}." if place else f"{fault}." for place, fault in said)
        return cls("invalid_request", cause, suggestion)

    @classmethod
    def of(cls, error: Exception) -> "Refusal":
        """Other errors may hold paths and addresses, and are for the server's log alone."""
        if isinstance(error, Refusal):
            return error
        if isinstance(error, UsageError | InvalidSpecs):
            return cls("conflict", error.cause, error.suggestion)
        if isinstance(error, RunnerError | OSError):
            return cls("unavailable", "The repository cannot be reached or written now.", "Try again.")
        return cls("internal", "The server has a fault.", "Its log says more.")


@contextmanager
def refusing(code: Code) -> Iterator[None]:
    """Says what the errors of use in it come to."""
    try:
        yield
    except UsageError as error:
        raise Refusal(code, error.cause, error.suggestion) from error
