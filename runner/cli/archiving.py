"""Moves old runs away, and purges what must not be kept."""

from typing import TYPE_CHECKING, Annotated

import typer

from runner.cli import output
from runner.cli.options import AsJson, here
from runner.core.errors import RunnerError, UsageError
from runner.core.text import plural

if TYPE_CHECKING:
    from runner.api.purging import Purge

commands = typer.Typer()
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would be done.")]
LISTED = 20


@commands.command()
def archive(
    before: Annotated[
        str, typer.Option(metavar="TIME", help="Runs that ended before then: 30d, 2027-03 or 2027-03-14.")
    ] = "90d",
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Move old runs out of the working state, and propose to remove their approval files."""
    from runner.api import archiving
    from runner.history.selection import period

    with here() as site:
        done = archiving.archive_runs(site, period(before)[0], dry_run=dry_run)
    if as_json:
        return output.json(done)
    when, files = f"ended before {done.before[:16].replace('T', ' ')} UTC", done.approvals.files
    if done.runs:
        output.result(
            f"{'Would archive' if dry_run else 'Archived'} {plural(len(done.runs), 'run')} that {when}:"
        )
        _list(done.runs)
    elif not done.kept:
        output.result(f"Nothing to archive: no run in the working state {when}.")
    if done.kept:
        output.result(
            f"Kept {plural(len(done.kept), 'run')} with a note in the inbox, or a pull request to follow:"
        )
        _list(done.kept)
    if files:
        place = f" Merge {done.approvals.place} to do so." if done.approvals.place else ""
        output.result(f"{plural(len(files), 'used approval file')} can be removed.{place}")
        _list(files)
    return None


@commands.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def purge(
    context: typer.Context,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the record.")],
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Take a leaked secret out of the state and its history. Rotate it first; then type it, or pipe it in."""
    from runner.api import purging
    from runner.cli.secrets import entered

    # The usual complaint about an extra argument would print it.
    if context.args:
        cause = (
            "Nothing was purged: the value is no argument, since other programs and your shell keep those."
        )
        raise UsageError(cause, "Type it when asked, or pipe it in. The options are in --help.")
    try:
        value = entered("the leaked secret")
    except RunnerError as error:
        raise UsageError(f"Nothing was purged: {error.cause}.", error.suggestion) from None
    with here() as site:
        done = purging.purge(site, value, reason, dry_run=dry_run, notice=output.note)
    if as_json:
        output.json({**vars(done), "cache": str(done.cache)})
    else:
        _describe(done, dry_run)
    if site.origin.repository.when_unused and not dry_run:
        raise RunnerError(
            "Other runner commands are using this machine's cache, so it may still hold the value.",
            f"Stop them, and delete {done.cache}.",
        )


def _describe(done: "Purge", dry_run: bool) -> None:
    record = done.record
    if done.refs:
        events = plural(sum(map(len, record.events.values())), "event")
        amount = (
            f"{events} of {plural(len(record.events), 'run')}, and {plural(len(record.files), 'file')} in all"
        )
        output.result(f"Would purge {amount}:" if dry_run else f"Purged {amount}:")
        _list(record.files)
    else:
        output.result("The value is nowhere in the state or its history.")
    for branch in (ref.removeprefix("refs/heads/") for ref in done.requests):
        output.result(f"{'Would rewrite' if dry_run else 'Rewrote'} the approval file on {branch}.")
    holds = "Also holds it" if dry_run else "Still holds it"
    for ref in done.beyond:
        output.result(f"{holds}, and is yours to delete or rewrite: {ref.removeprefix('refs/heads/')}")
    for run in done.names:
        output.result(f"A part of it stays in the name of a run, which cannot change: {run}")
    if done.refs and not dry_run:
        output.result(
            f"The record is {record.path}. Rotate the secret, if you have not: clones (this one too), "
            "mirrors, pull requests, sent messages and the remote's unreachable objects may still hold it."
        )


def _list(names: list[str]) -> None:
    more = [f"and {len(names) - LISTED:,} more; --json lists all"] * (len(names) > LISTED)
    for line in (*names[:LISTED], *more):
        output.result(f"  {line}")
