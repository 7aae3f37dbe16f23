"""Commands that set agents to work."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from runner.cli import output
from runner.cli.options import here
from runner.core import clock
from runner.core.clock import parse_duration, stamp
from runner.core.errors import UsageError
from runner.core.text import dollars, one_line

if TYPE_CHECKING:
    from runner.reconcile.reconciler import Outcome
    from runner.reconcile.world import World
    from runner.run.summary import Summary

commands = typer.Typer()
RERUN = "give the mission a new `rerun`, such as `rerun: 2`."


@commands.command()
def reconcile(
    max_time: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Checkpoint and stop after this long, such as 50m.")
    ] = None,
    now: Annotated[bool, typer.Option("--now", help="Do not wait for a back-off to end.")] = False,
) -> None:
    """Do the missing work, until everything is done or waiting."""
    import asyncio

    from runner.api import reconciling
    from runner.cli import progress, summary

    try:
        max_seconds = None if max_time is None else parse_duration(max_time)
    except ValueError as error:
        raise UsageError(f"--max-time: {error}.") from error
    with here() as site, progress.shown() as shown:
        outcome = asyncio.run(reconciling.reconcile(site, shown, max_seconds=max_seconds, retry_now=now))
    _print_outcome(outcome)
    summary.write(outcome)
    raise typer.Exit(reconciling.exit_code(outcome))


def _print_outcome(outcome: "Outcome") -> None:
    output.problems(outcome.world.problems)
    for error in outcome.errors.values():
        output.error(error)
    runs = outcome.advanced | outcome.world.active
    for run in runs.values():
        if run.run not in outcome.errors and run.run not in outcome.left:
            output.result(_standing(run, outcome.world))
    if outcome.left:
        output.result(f"Left to another runner: {one_line(', '.join(outcome.left), 300)}.")
    if not (runs or outcome.left or outcome.errors or outcome.world.problems):
        output.result("Nothing to do.")
    if any(run.requests for run in runs.values()):
        output.note("See what waits with `runner approvals`.")


def _standing(run: "Summary", world: "World") -> str:
    result = f", on {run.pull_request or run.branch}" if run.branch else ""
    lines = [
        f"{run.run}: {run.phase} ({run.reason}), {dollars(run.cost_usd)}{result}",
        *run.message.splitlines(),
    ]
    for id in (request.id for request in run.requests):
        pull = world.pulls.get(id)
        lines += filter(None, [world.holdups.get(id), pull.url if pull and pull.state == "open" else None])
    if run.lease:
        lines.append(f"Another runner holds it until {run.lease.until}.")
    if run.retry_at:
        later = f"A pass after {run.retry_at} tries again, as does `runner reconcile --now`."
        lines.append(later if run.retry_at > stamp(clock.now()) else "The next pass tries again.")
    if run.reason == "ProviderUnavailable":
        lines.append(f"A corrected Provider applies at once. After correcting an Agent, {RERUN}")
    if run.phase == "Failed":
        lines.append(f"See `runner show {run.run}`. `runner retry {run.run}` continues it.")
        lines.append(f"To run it anew with today's specs, {RERUN}")
    return "\n  ".join(lines)


@commands.command("try")
def try_(
    goal: Annotated[str, typer.Argument(metavar="GOAL|MISSION", help="What to do, or a mission's name.")],
    model: Annotated[
        str | None, typer.Option(metavar="PROVIDER/MODEL", help="The model for every agent.")
    ] = None,
    check: Annotated[
        list[str] | None, typer.Option(metavar="COMMAND", help="One more check. Repeatable.")
    ] = None,
    setup: Annotated[
        list[str] | None, typer.Option(metavar="COMMAND", help="Installs dependencies first. Repeatable.")
    ] = None,
    who: Annotated[
        str | None, typer.Option("--with", metavar="NAME", help="The team or agent that does it.")
    ] = None,
) -> None:
    """Rehearse on a copy of the work tree, and print the diff and the cost. Nothing is kept or pushed.

    Without a terminal, plans go ahead, questions are skipped, and any other request ends it.
    """
    import asyncio

    from runner.api.improvising import improvise
    from runner.api.rehearsing import rehearse
    from runner.cli import asking, progress
    from runner.run.summary import summarize

    with here() as site:
        brief = improvise(site, goal, model=model, who=who, checks=check or (), setup=setup or ())
        with progress.shown() as shown:
            rehearsal = asyncio.run(
                rehearse(site, brief, shown, lambda request: asking.decide(request, shown))
            )
    # A pipe gets the exact bytes, for `git apply`.
    if sys.stdout.isatty() or output.in_github_actions():
        output.result(rehearsal.diff.decode(errors="replace"))
    else:
        sys.stdout.buffer.write(rehearsal.diff)
        sys.stdout.flush()
    run, finished = summarize(rehearsal.state), rehearsal.state.finished
    if finished and finished.answer:
        (output.note if rehearsal.diff else output.result)(finished.answer)
    tokens = run.input_tokens + run.output_tokens
    output.note(
        f"{run.phase} ({run.reason}), {tokens:,} tokens, {dollars(run.cost_usd)}. {run.message}".strip()
    )
    raise typer.Exit(0 if run.phase == "Succeeded" else 3 if run.retry_at else 1)
