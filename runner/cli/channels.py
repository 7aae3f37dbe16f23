"""Commands for operating channels."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from runner.cli import output
from runner.cli.options import AsJson, Offline, here, look
from runner.core.errors import RunnerError
from runner.core.text import one_line

if TYPE_CHECKING:
    from runner.reconcile.world import World
    from runner.shapes.channels import Channel, Mended

commands = typer.Typer()
group = typer.Typer(no_args_is_help=True)
commands.add_typer(group, name="channels", help="Look at channels, test them, and mend what is stuck.")
Name = Annotated[str, typer.Argument(metavar="NAME", help="The Channel.")]
COUNTS = ["PENDING", "FAILED", "UNCERTAIN", "UNREAD"]
LISTED = 30


@group.command("list")
def list_channels(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Show this one's unfinished and ignored messages.")
    ] = None,
    offline: Offline = False,
    as_json: AsJson = False,
) -> None:
    """Show how each stands, or what waits in one."""
    from runner.api.channels import looking

    with here() as site:
        world = look(site, offline)
        if name is not None:
            return _show(world, name, as_json)
        found = looking.listed(world)
    if as_json:
        return output.json([each.model_dump() for each in found])
    if not found:
        return output.result("No Channel is merged. `runner new channel NAME` writes one.")
    return _table(found)


@group.command()
def test(name: Name, as_json: AsJson = False) -> None:
    """Send one real message from this machine, and open its mailbox if it has one."""
    import asyncio

    from runner.api.channels import trying

    with here() as site:
        found = asyncio.run(trying.test(site, trying.adapter_for(look(site, False), name), site.user))
    if as_json:
        output.json(found.model_dump())
    else:
        output.result("\n".join(f"{'ok' if each.ok else 'failed'}: {each.detail}" for each in found.checks))
    raise typer.Exit(0 if all(each.ok for each in found.checks) else RunnerError.exit_code)


@group.command()
def retry(
    name: Name,
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="By default, all that failed.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Queue messages again, and end the back-off. An uncertain one must be named."""
    from runner.api.channels import mending

    with here() as site:
        _tell(mending.retry(site, name, ids or []), as_json)


@group.command()
def resume(name: Name, as_json: AsJson = False) -> None:
    """End a pause or a back-off."""
    from runner.api.channels import mending

    with here() as site:
        _tell(mending.resume(site, name), as_json)


@group.command()
def resolve(
    name: Name,
    ids: Annotated[
        list[str], typer.Argument(metavar="ID...", help="As `runner channels list NAME` shows them.")
    ],
    status: Annotated[Literal["sent", "cancelled"], typer.Option("--as", help="What became of them.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="How you know, or why. It is kept.")],
    as_json: AsJson = False,
) -> None:
    """Mark messages as sent or cancelled, without sending them."""
    from runner.api.channels import mending

    with here() as site:
        _tell(mending.resolve(site, name, ids, status, reason), as_json)


@group.command("reset-cursor")
def reset_cursor(name: Name, as_json: AsJson = False) -> None:
    """Skip all mail that has not been read, up to the next poll."""
    from runner.api.channels import mending

    with here() as site:
        _tell(mending.reset_cursor(site, name), as_json)


def _tell(done: "Mended", as_json: bool) -> None:
    return output.json(done.model_dump()) if as_json else output.result(done.message)


def _table(found: list["Channel"]) -> None:
    rows = (
        [
            c.name,
            c.type or "",
            c.state,
            *map(str, (c.pending, c.failed, c.uncertain, c.unread)),
            ", ".join(c.to),
        ]
        for c in found
    )
    output.table(["NAME", "TYPE", "STATE", *COUNTS, "TO"], rows, COUNTS)
    for channel in found:
        for problem in channel.problems:
            output.note(f"{channel.name}: {problem}")


def _show(world: "World", name: str, as_json: bool) -> None:
    from runner.api.channels import looking

    channel, waiting = looking.one(world, name), looking.unfinished(world, name)
    shown = [looking.shown(world, each) for each in (waiting if as_json else waiting[:LISTED])]
    if as_json:
        return output.json(channel.model_dump() | {"deliveries": [each.model_dump() for each in shown]})
    _table([channel])
    if shown:
        output.result("")
        rows = ([d.id, d.status, d.queued_at[:19], one_line(d.subject, 60), d.reason] for d in shown)
        output.table(["ID", "STATUS", "QUEUED", "SUBJECT", "REASON"], rows)
    if channel.ignored:
        output.result("")
        rows = ([m.at[:19], m.sender, one_line(m.subject, 60), m.why] for m in channel.ignored[:LISTED])
        output.table(["IGNORED", "FROM", "SUBJECT", "WHY"], rows)
    if max(len(waiting), len(channel.ignored)) > LISTED:
        output.note(f"At most {LISTED} messages of each sort are shown; --json lists all.")
    return None
