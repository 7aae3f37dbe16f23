"""Errors that reach the user. Each says what went wrong and what to do, and fixes the exit code."""


class RunnerError(Exception):
    """The runner could not work: the remote, credentials, a provider or the state."""

    exit_code = 3

    def __init__(self, cause: str, suggestion: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.suggestion = suggestion


class InvalidSpecs(RunnerError):
    exit_code = 1


class UsageError(RunnerError):
    exit_code = 2


class NotFound(UsageError):
    """There never was such a thing."""


class Gone(UsageError):
    """There was, but it is kept no longer."""


class Damaged(RunnerError):
    """What the state has is missing, or is not what was recorded."""


class Forbidden(UsageError):
    """The specs, or this machine, do not allow it."""


class Unacceptable(UsageError):
    """What was given could not be used, however things stood."""
