"""Decides the requests of a local run or a demo at the terminal."""

import sys
from contextlib import nullcontext

import orjson
import typer

from runner.api.deciding import Pending
from runner.cli import output
from runner.core import schemas
from runner.models.messages import Json
from runner.reconcile.progress import Progress
from runner.run.asking import in_words
from runner.run.events import Decided, Requested
from runner.run.previews import LEFT_OUT
from runner.spec.inputs import typed


def decide(request: Requested | Pending, progress: Progress) -> Decided | None:
    """With nobody there, plans go ahead and questions are skipped, but nothing else is allowed."""
    shown = f"{in_words(request.type, request.subject)}\n{request.why}".strip()
    if request.type == "file":
        progress.notice(f"{shown}\nHere a file cannot be supplied. Put it in the work tree, and try again.")
        return Decided(request.id, "rejected", source="try")
    if LEFT_OUT in request.subject.get("preview", {}):
        progress.notice("A git operation is refused, since its patch is too long to show here.")
        return Decided(
            request.id, "rejected", source="try", reason="It is too long to read. Take less at once."
        )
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
                request.id, "approved", source="try", answer=_answer(request.subject.get("schema"))
            )
        if request.type == "effect":
            happened = typer.confirm("Did it? If not, it is called again.", default=None, err=True)
            return Decided(request.id, "approved", source="try", happened=happened)
        if typer.confirm("Approve?", err=True):
            return Decided(request.id, "approved", source="try")
        return Decided(request.id, "rejected", source="try", reason=_line("Why not"))


def _answer(schema: Json | None) -> str | None:
    while (answer := _line("Your answer, or nothing to skip")) and schema:
        value = typed(answer, schema)
        if not (faults := schemas.faults(value, schema)):
            return value if isinstance(value, str) else orjson.dumps(value).decode()
        output.note(f"That does not fit: {faults[0]}")
    return answer


def _line(prompt: str) -> str | None:
    return typer.prompt(prompt, default="", show_default=False, err=True) or None
