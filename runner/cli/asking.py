"""Decides the requests of a rehearsal or a demo at the terminal."""

import sys
from contextlib import nullcontext

import typer

from runner.api.deciding import Pending
from runner.cli import narration, output
from runner.reconcile.progress import Progress
from runner.run.events import Decided, Requested


def decide(request: Requested | Pending, progress: Progress) -> Decided | None:
    """With nobody there, plans go ahead and questions are skipped, but nothing else is allowed."""
    shown = f"{narration.request(request.type, request.subject)}\n{request.why}".strip()
    if request.type == "file":
        progress.notice(f"{shown}\nHere a file cannot be supplied. Put it in the work tree, and try again.")
        return Decided(request.id, "rejected", source="try")
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        progress.notice(shown)
        if request.type not in ("plan", "question"):
            progress.notice("That needs a person. Run this on a terminal to be asked.")
            return None
        progress.notice(f"Nobody is there, so it {'goes ahead' if request.type == 'plan' else 'is skipped'}.")
        return Decided(request.id, "approved", source="try")
    with getattr(progress, "paused", nullcontext)():
        output.note(shown)
        if request.type == "question":
            return Decided(
                request.id, "approved", source="try", answer=_line("Your answer, or nothing to skip")
            )
        if typer.confirm("Approve?", err=True):
            return Decided(request.id, "approved", source="try")
        return Decided(request.id, "rejected", source="try", reason=_line("Why not"))


def _line(prompt: str) -> str | None:
    return typer.prompt(prompt, default="", show_default=False, err=True) or None
