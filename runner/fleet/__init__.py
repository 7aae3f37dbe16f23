"""Runs spread over many machines. Temporal says who tries and when; git alone says what may happen."""

from importlib.util import find_spec

from runner.core.errors import RunnerError


def require_extra() -> None:
    if not find_spec("temporalio"):
        raise RunnerError("Temporal's package is not installed.", "Install gitops-runner[temporal].")
