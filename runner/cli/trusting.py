"""Asks the person about specs that nobody has merged."""

import sys

import typer

from runner.api.reach import Reach
from runner.cli import output
from runner.core.text import one_line
from runner.run.asking import exactly


def show(found: list[Reach]) -> None:
    output.note("These would run commands or send data from this machine, and are not merged as they are:")
    for each in found:
        output.note(exactly(str(each.ref).strip(), each.fields))
    if scripts := sorted({path for each in found for path in each.scripts}):
        output.note(f"The commands may load: {one_line(', '.join(scripts), 1000)}")
    if branch := next(filter(None, (each.branch for each in found)), None):
        output.note(f"They run among the files of {one_line(branch)}, which has unmerged commits.")


def agrees() -> bool:
    """With nobody there, it is no."""
    is_there = sys.stdin.isatty() and sys.stderr.isatty()
    return is_there and typer.confirm("Trust them in this checkout?", err=True)


def confirm(found: list[Reach]) -> bool:
    show(found)
    return agrees()
