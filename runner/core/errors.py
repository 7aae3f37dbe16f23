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
