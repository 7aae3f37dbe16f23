"""Commands for the containers on this machine."""

from typing import TYPE_CHECKING, Annotated

import typer

from runner.cli import output
from runner.cli.options import AsJson, here
from runner.core.text import one_line

if TYPE_CHECKING:
    from runner.api.sandboxing import Verb
    from runner.shapes.sandboxes import Sandbox

commands = typer.Typer()
group = typer.Typer(no_args_is_help=True)
commands.add_typer(group, name="sandboxes", help="Look at this repository's containers here, and end them.")
Id = Annotated[str, typer.Argument(metavar="ID", help="As `runner sandboxes list` shows it.")]
Reason = Annotated[str | None, typer.Option(help="Why. It goes into the timeline.")]


@group.command("list")
def list_sandboxes(as_json: AsJson = False) -> None:
    """List those that run, failed, were stopped or are preserved."""
    from runner.api import sandboxing

    found = sandboxing.listed(here().cache)
    if as_json:
        output.json([each.model_dump() for each in found])
    elif found:
        rows = ([s.id, _standing(s), s.created_at[:19], s.image, one_line(s.command, 50)] for s in found)
        output.table(["ID", "STATE", "CREATED", "IMAGE", "COMMAND"], rows)
    else:
        output.result("No container of this repository runs here, or has left evidence.")
    for alert in filter(None, (each.alert for each in found)):
        output.note(f"warning: {alert}")


@group.command()
def logs(id: Id, as_json: AsJson = False) -> None:
    """Show one's timeline, output and written files."""
    from runner.api import sandboxing

    record = sandboxing.find(here().cache, id)
    found = sandboxing.evidence_of(record)
    if as_json:
        return output.json(found.model_dump() | {"folder": str(record.folder)})
    output.result(f"{found.id}: {_standing(found)}, in {found.image} under {found.engine}\n")
    rows = ([each.at, each.event, each.by or "", each.reason or ""] for each in found.timeline)
    output.table(["TIME", "EVENT", "BY", "REASON"], rows)
    output.result(f"\n$ {found.command}\n{found.output}".rstrip("\n") + "\n")
    if found.files:
        output.table(["WROTE", "BYTES"], ([each.path, str(each.size)] for each in found.files), ["BYTES"])
    return output.result(f"The evidence files are in {record.folder}.")


@group.command()
def stop(id: Id, reason: Reason = None, as_json: AsJson = False) -> None:
    """Kill one's command. Its run is told so, and goes on."""
    _order(id, "stop", reason, as_json)


@group.command()
def preserve(id: Id, reason: Reason = None, as_json: AsJson = False) -> None:
    """Keep one's evidence and container until it is reclaimed."""
    _order(id, "preserve", reason, as_json)


@group.command()
def reclaim(
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="By default, all that are leaked.")] = None,
    reason: Reason = None,
    as_json: AsJson = False,
) -> None:
    """Remove containers that no runner uses. Their evidence stays."""
    from runner.api import sandboxing

    if id is not None:
        return _order(id, "reclaim", reason, as_json)
    site = here()
    notices = list(sandboxing.reclaim_all(site.cache, site.user, reason))
    left = [each.id for each in sandboxing.listed(site.cache) if each.state == "leaked"]
    if as_json:
        output.json({"notices": notices, "leaked": left})
    else:
        output.result("\n".join(notices) or "Nothing is leaked.")
    raise typer.Exit(3 if left else 0)


def _order(id: str, verb: "Verb", reason: str | None, as_json: bool) -> None:
    from runner.api import sandboxing

    site = here()
    after = sandboxing.order(sandboxing.find(site.cache, id), verb, site.user, reason)
    if as_json:
        return output.json(after.model_dump())
    where = f"is {after.container} in {after.engine}" if after.container else "is removed"
    return output.result(f"{after.id}: {_standing(after)}. Its container {where}.")


def _standing(sandbox: "Sandbox") -> str:
    code = f" ({sandbox.exit_code})" if sandbox.exit_code else ""
    return sandbox.state + code + (", preserved" if sandbox.preserved else "")
