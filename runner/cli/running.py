"""Commands that set agents to work."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from runner.cli import output
from runner.cli.options import Inputs, Teams, here, inputs_of
from runner.core import clock
from runner.core.clock import parse_duration, stamp
from runner.core.errors import UsageError
from runner.core.text import dollars, one_line

if TYPE_CHECKING:
    from runner.reconcile.reconciler import Outcome
    from runner.reconcile.site import Site
    from runner.reconcile.world import World
    from runner.run.summary import Summary

commands = typer.Typer()
SEE_APPROVALS = "See what waits with `runner approvals`."
POLL = "15s"
RERUN = "give the mission a new `rerun`, such as `rerun: 2`."


@commands.command()
def reconcile(
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep going: run what is merged, and check what is saved.")
    ] = False,
    poll: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help=f"How often --watch asks the remote. Default: {POLL}."),
    ] = None,
    max_time: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Checkpoint and stop after this long, such as 50m.")
    ] = None,
    now: Annotated[bool, typer.Option("--now", help="Do not wait for a back-off to end.")] = False,
    engine: Annotated[
        Literal["local", "temporal"],
        typer.Option(help="Who advances the runs: this process, or the workers of a fleet."),
    ] = "local",
    teams: Teams = None,
    supervised: Annotated[bool, typer.Option("--supervised", hidden=True)] = False,  # by `runner serve`
) -> None:
    """Do the missing work, until everything is done or waiting."""
    max_seconds = None if max_time is None else _seconds("--max-time", max_time)
    if watch:
        from runner.cli import watching

        if not (poll_seconds := _seconds("--poll", POLL if poll is None else poll)):
            raise UsageError("--poll must be more than zero.", f"Give a duration such as {POLL}.")
        watching.watch(
            poll_seconds=poll_seconds,
            max_seconds=max_seconds,
            retry_now=now,
            is_supervised=supervised,
            engine=engine,
            teams=teams or [],
        )
    elif poll is not None:
        raise UsageError("--poll goes only with --watch.")
    else:
        with here() as site:
            raise typer.Exit(
                run_pass(site, max_seconds=max_seconds, retry_now=now, engine=engine, teams=teams)
            )


def run_pass(
    site: "Site",
    *,
    max_seconds: float | None = None,
    retry_now: bool = False,
    only: list[str] | None = None,
    engine: str = "local",
    teams: Teams = None,
) -> int:
    """Runs one pass, prints how it went, and gives the exit code."""
    import asyncio

    from runner.api import reconciling
    from runner.cli import progress, summary

    with progress.shown() as shown:
        outcome = asyncio.run(
            reconciling.reconcile(
                site,
                shown,
                max_seconds=max_seconds,
                retry_now=retry_now,
                only=only,
                engine=engine,
                teams=teams or (),
            )
        )
    _print_outcome(outcome, only)
    summary.write(outcome)
    return reconciling.exit_code(outcome)


def _seconds(option: str, duration: str) -> float:
    try:
        return parse_duration(duration)
    except ValueError as error:
        raise UsageError(f"{option}: {error}.") from error


def _print_outcome(outcome: "Outcome", only: list[str] | None) -> None:
    from runner.api.standing import held_back

    output.problems(outcome.world.problems)
    for error in {error.cause: error for error in outcome.errors.values()}.values():
        output.error(error)
    runs = outcome.advanced | {id: run for id, run in outcome.world.active.items() if not only or id in only}
    for run in runs.values():
        if run.run not in outcome.errors and run.run not in outcome.left:
            output.result(standing(run, outcome.world))
    if outcome.left:
        output.result(f"Left to another runner: {one_line(', '.join(outcome.left), 300)}.")
    for line in () if only else held_back(outcome.world):
        output.result(line)
    if not (runs or outcome.left or outcome.errors or outcome.world.problems):
        output.result("Nothing to do.")
    if any(run.requests for run in runs.values()):
        output.note(SEE_APPROVALS)


def standing(run: "Summary", world: "World") -> str:
    from runner.api.standing import message_of

    result = f", on {run.pull_request or run.branch}" if run.branch else ""
    lines = [
        f"{run.run}: {run.phase} ({run.reason}), {dollars(run.cost_usd)}{result}",
        *message_of(run, world).splitlines(),
    ]
    for id in (request.id for request in run.requests):
        pull = world.pulls.get(id)
        lines += filter(None, [world.holdups.get(id), pull.url if pull and pull.state == "open" else None])
    if run.lease:
        lines.append(f"Another runner holds it until {run.lease.until}.")
    if run.retry_at:
        later = f"A pass after {run.retry_at} tries again, as does `runner reconcile --now`."
        lines.append(later if run.retry_at > stamp(clock.now()) else "The next pass tries again.")
    if run.key and run.retry_at:
        lines.append(f"It keeps its specs, but for Providers. If they are wrong, `runner cancel {run.run}`.")
    elif run.reason == "ProviderUnavailable":
        lines.append(f"A corrected Provider applies at once. After correcting an Agent, {RERUN}")
    if run.phase == "Failed":
        can_go_on = run.reason not in ("WorkspaceRefused", "MaterialRefused")
        lines.append(f"See `runner show {run.run}`." + f" `runner retry {run.run}` continues it." * can_go_on)
        lines += [] if run.key else [f"To run it anew with today's specs, {RERUN}"]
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
    inputs: Inputs = None,
    subject: Annotated[
        int | None,
        typer.Option(metavar="NUMBER", min=1, help="The issue or pull request for its forge tools."),
    ] = None,
) -> None:
    """Rehearse on a copy of the work tree, and print the diff and the cost. Nothing is kept or pushed.

    Without a terminal, plans go ahead, questions are skipped, and any other request ends it.
    """
    import asyncio

    from runner.api.improvising import about, improvise
    from runner.api.rehearsing import rehearse
    from runner.cli import asking, progress
    from runner.run.summary import summarize

    with here() as site:
        brief = improvise(site, goal, model=model, who=who, checks=check or (), setup=setup or ())
        brief = about(brief, inputs_of(inputs), subject)
        with progress.shown() as shown:
            rehearsal = asyncio.run(
                rehearse(site, brief, shown, lambda request: asking.decide(request, shown))
            )
    output.content(rehearsal.diff)
    run, finished = summarize(rehearsal.state), rehearsal.state.finished
    if finished and finished.answer:
        (output.note if rehearsal.diff else output.result)(finished.answer)
    tokens = run.input_tokens + run.output_tokens
    output.note(
        f"{run.phase} ({run.reason}), {tokens:,} tokens, {dollars(run.cost_usd)}. {run.message}".strip()
    )
    raise typer.Exit(0 if run.phase == "Succeeded" else 3 if run.retry_at else 1)
