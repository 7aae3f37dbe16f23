"""What a pass tells the CI job that runs it: what happened, what waits, and whether to go on."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from runner.cli import output

if TYPE_CHECKING:
    from runner.reconcile.reconciler import Outcome

MAX_SUMMARY_BYTES = 1024 * 1024  # for one step; GitHub shows nothing of a larger one


def write(outcome: "Outcome") -> None:
    if _summary_file():
        from runner.api import summarising

        append(summarising.of_pass(outcome))
    is_cut_short = any(run.reason == "Interrupted" for run in outcome.advanced.values())
    if is_cut_short and (outputs := os.environ.get("GITHUB_OUTPUT")):
        _append(Path(outputs), "unfinished=true\n")


def append(markdown: str) -> None:
    if file := _summary_file():
        _append(Path(file), f"{markdown}\n")


def _summary_file() -> str | None:
    # GitLab has no job summaries, so its job names a file and keeps that as an artifact.
    return os.environ.get("RUNNER_SUMMARY") or os.environ.get("GITHUB_STEP_SUMMARY")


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
