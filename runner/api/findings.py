"""What `doctor` reports."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from runner.core.errors import RunnerError


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    advice: str = ""
    exit_code: int = 0


class Caution(RunnerError):
    """The runner can work, though not as well."""

    exit_code = 0


def attempt(check: str, test: Callable[[], str]) -> Finding:
    try:
        return Finding(check, "ok", test())
    except RunnerError as error:
        return from_error(check, error)
    except OSError as error:
        return from_error(
            check, RunnerError(str(error), "Check that path, or set RUNNER_CACHE if it is the cache.")
        )


def from_error(check: str, error: RunnerError) -> Finding:
    status: Literal["failed", "warning"] = "failed" if error.exit_code else "warning"
    return Finding(check, status, error.cause, error.suggestion, error.exit_code)
