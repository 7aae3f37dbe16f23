"""Commands that read the state."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from runner.cli import output
from runner.cli.options import AsJson, Offline, RunName, here, look
from runner.core.text import dollars, one_line

if TYPE_CHECKING:
    from runner.models.messages import Part
    from runner.run.events import Event

commands = typer.Typer()


@commands.command()
def status(offline: Offline = False, as_json: AsJson = False) -> None:
    """Show the condition of each spec, the latest runs, and when each Schedule comes next."""
    from runner.api import standing
    from runner.api.unmerged import unmerged

    with here() as site:
        world = look(site, offline)
        rows = standing.statuses(site, world)
        for notice in () if offline else unmerged(site, world):
            output.note(notice)
    if as_json:
        return output.json(rows)
    if not rows:
        return output.result("The spec branch has no specs yet.")
    cells = (
        (
            row.kind,
            row.name,
            row.phase,
            row.reason,
            row.run or "",
            dollars(row.cost_usd) if row.run and row.kind in ("Mission", "Run") else "",
            row.branch or one_line(row.message),
        )
        for row in rows
    )
    output.table(("KIND", "NAME", "PHASE", "REASON", "RUN", "COST", "DETAIL"), cells)
    for stall in standing.stuck(world):
        output.note(stall)  # in full, with its remedy
    return None


@commands.command()
def show(name: RunName, offline: Offline = False, as_json: AsJson = False) -> None:
    """Show a run's report: its answer, rounds, checks and cost."""
    from runner.api import looking

    with here() as site:
        world = look(site, offline)
        account = looking.account(site, world, name)
    if as_json:
        output.json(account.details)
    elif sys.stdout.isatty():
        from rich.markdown import Markdown

        output.console().print(Markdown(output.harmless(account.report), hyperlinks=False))
    else:
        output.result(account.report)


@commands.command()
def logs(
    name: RunName,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on while a runner works on it.")] = False,
    full: Annotated[
        bool, typer.Option("--full", help="Also print prompts, replies and output in full.")
    ] = False,
    offline: Offline = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print each event as a line of JSON.")] = False,
) -> None:
    """Show what happened in a run or a conversation, step by step."""
    from runner.api import auditing, looking
    from runner.history import trace

    with here() as site:
        if conversation := auditing.conversation(site, name):
            events = iter(conversation.events)
        elif follow and not offline:
            events = looking.follow(site, name)
        else:
            world = look(site, offline)
            events = iter(looking.history(site, world, looking.find_run(world, name)).events)
        for event, call in trace.with_calls(events):
            _print_event(event, call, as_json, full)


def _print_event(event: "Event", call: "Part | None", as_json: bool, full: bool) -> None:
    from runner.cli import progress
    from runner.history import narration

    if as_json:
        fields = ("seq", "time", "type", "task", "agent", "data")
        return output.json({field: getattr(event, field) for field in fields}, one_line=True)
    said, text = narration.describe(event, why=True), narration.full_text(event) if full else ""
    if full and call:
        said = f"{one_line(narration.call(call), 80)} -> {said or 'gets:'}"
    if said or text:
        output.result(progress.line(f"#{event.seq}", event, said or event.type.replace("_", " ")))
    return output.result(text) if text else None
