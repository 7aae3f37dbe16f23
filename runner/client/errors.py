"""What a call can raise. Each of the gateway's stable codes has a class."""

from typing import Any

import httpx2


class GatewayError(Exception):
    """`key` is the Idempotency-Key of a write. With it, the call can be made again without doing it twice."""

    code = "unknown"

    def __init__(self, message: str, suggestion: str = "", status: int | None = None) -> None:
        super().__init__(f"{message} {suggestion}".strip())
        self.message, self.suggestion, self.status = message, suggestion, status
        self.retry_after: int | None = None
        self.key: str | None = None


class InvalidRequest(GatewayError):
    code = "invalid_request"


class Unauthenticated(GatewayError):
    code = "unauthenticated"


class Forbidden(GatewayError):
    code = "forbidden"


class ReadOnly(GatewayError):
    code = "read_only"


class NotFound(GatewayError):
    code = "not_found"


class MethodNotAllowed(GatewayError):
    code = "method_not_allowed"


class Conflict(GatewayError):
    code = "conflict"


class IdempotencyConflict(GatewayError):
    code = "idempotency_conflict"


class InProgress(GatewayError):
    code = "in_progress"


class Gone(GatewayError):
    code = "gone"


class TooLarge(GatewayError):
    code = "too_large"


class UnsupportedMediaType(GatewayError):
    code = "unsupported_media_type"


class BadHost(GatewayError):
    code = "bad_host"


class RateLimited(GatewayError):
    code = "rate_limited"


class Internal(GatewayError):
    code = "internal"


class Unavailable(GatewayError):
    code = "unavailable"


class Unreachable(GatewayError):
    """No whole reply came from the gateway, so a write may have landed or not."""

    code = "unreachable"


class BadReply(GatewayError):
    """It is not of the route's shape, or a download does not have its digest."""

    code = "bad_reply"


BY_CODE = {each.code: each for each in GatewayError.__subclasses__()}


def error_of(response: httpx2.Response) -> GatewayError:
    status, wait = response.status_code, response.headers.get("Retry-After", "")
    try:
        error = error_in(response.json(), status)
    except (ValueError, LookupError, TypeError):  # a proxy's, or not a gateway at all
        kind = RateLimited if status == 429 else Unreachable if status in (502, 503, 504) else BadReply
        error = kind(f"The reply has the status {status}, and is not the gateway's.", status=status)
    error.retry_after = int(wait) if wait.isdecimal() else None
    return error


def error_in(failure: Any, status: int | None = None) -> GatewayError:
    """Not by its shape, since a later server may have more codes."""
    fault = failure["error"]
    error = BY_CODE.get(fault["code"], GatewayError)(fault["message"], fault["suggestion"], status)
    error.code = fault["code"]
    return error
