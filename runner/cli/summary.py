"""What a pass tells the CI job that runs it: what happened, what waits, and whether to go on."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from runner.cli import output

if TYPE_CHECKING:
    from runner.reconcile.reconciler import Outcome

MAX_SUMMARY_BYTES = 1024 * 1024  # for one step; GitHub shows nothing of a larger one
# GitLab gives a job no such files, so there the job names its own.
_SUMMARY, _OUTPUT = ("RUNNER_SUMMARY", "GITHUB_STEP_SUMMARY"), ("RUNNER_OUTPUT", "GITHUB_OUTPUT")


def write(outcome: "Outcome") -> None:
    if is_wanted():
        from runner.api import summarising

        append(summarising.of_pass(outcome))
    is_cut_short = any(run.reason in ("Interrupted", "OutOfTime") for run in outcome.advanced.values())
    if is_cut_short and (outputs := _job_file(*_OUTPUT)):
        _append(outputs, "unfinished=true\n")


def is_wanted() -> bool:
    return bool(_job_file(*_SUMMARY))


def append(markdown: str) -> None:
    if file := _job_file(*_SUMMARY):
        _append(file, f"{markdown}\n")


def _job_file(*variables: str) -> Path | None:
    return next((Path(os.environ[name]) for name in variables if os.environ.get(name)), None)


def _append(file: Path, text: str) -> None:
    """A failure here must not hide how the pass went."""
    content = text.encode(errors="replace")
    try:
        with file.open("ab") as stream:
            if file.stat().st_size + len(content) > MAX_SUMMARY_BYTES:
                output.note(f"{file} is full, so nothing was added to it.")
            else:
                stream.write(content)
    except OSError as error:
        output.note(f"Could not write to {file}: {error.strerror}.")
