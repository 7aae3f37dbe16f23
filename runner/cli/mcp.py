"""Commands for MCP servers."""

from pathlib import Path
from typing import Annotated

import orjson
import typer

from runner.cli import output
from runner.cli.options import AsJson, here
from runner.core.errors import InvalidSpecs, RunnerError
from runner.core.text import one_line

commands = typer.Typer()
mcp = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="List, try out and add MCP servers, or be one."
)
commands.add_typer(mcp, name="mcp")

NONE_YET = "There is no McpServer. `runner mcp add PRESET` writes one."
MAY_BE_MORE = "Some specs are broken, so a server may be missing here. `runner validate` shows them."


@mcp.command("list")
def list_servers(as_json: AsJson = False) -> None:
    """List the MCP servers of the work tree. None is started."""
    from runner.api import serving

    with here() as site:
        catalog = serving.catalog_of(site.checkout)
    servers, problems = list(serving.servers(catalog)), serving.problems(catalog)
    if as_json:
        output.json(servers)
    elif servers:
        rows = (
            [
                each.name,
                each.transport,
                "yes" if each.enabled else "no",
                ", ".join(each.agents) or "-",
                each.target,
            ]
            for each in servers
        )
        output.table(["NAME", "TRANSPORT", "ENABLED", "AGENTS", "TARGET"], rows)
    elif not catalog.problems:
        output.note(NONE_YET)
    if len(catalog.problems) > len(problems):
        output.note(MAY_BE_MORE)
    if problems:
        output.problems(problems, annotate=not as_json)
        raise typer.Exit(InvalidSpecs.exit_code)


@mcp.command()
def tools(
    server: Annotated[
        str | None, typer.Argument(metavar="[SERVER]", help="If left out, all that are enabled.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Start MCP servers, and list the tools that agents would get. None is called."""
    from runner.api import serving

    with here() as site:
        catalog = serving.catalog_of(site.checkout)
        names = serving.chosen(catalog, server)
        from runner.api.sounding import sound

        soundings = sound(site, catalog, names)
    offered = [tool for each in soundings for tool in each.tools]
    if as_json:
        output.json(orjson.loads(site.redactor.json(orjson.dumps(offered))))
    elif offered:
        rows = (
            [
                each.name,
                each.server,
                one_line(each.remote_name),
                each.effect,
                each.approval,
                one_line(each.description, 60),
            ]
            for each in offered
        )
        output.table(["TOOL", "SERVER", "REMOTE NAME", "EFFECT", "APPROVAL", "DESCRIPTION"], rows)
    elif catalog.problems and not names:
        output.note(MAY_BE_MORE)
    elif not names:
        output.note("No McpServer is enabled." if catalog.servers else NONE_YET)
    for each in soundings:
        for text in filter(None, [each.fault, *each.remarks]):
            output.note(f"{'error: ' if each.fault else ''}{each.server}: {text}")
    if any(each.fault for each in soundings):
        raise typer.Exit((InvalidSpecs if serving.problems(catalog, names) else RunnerError).exit_code)


@mcp.command()
def add(
    preset: Annotated[
        str, typer.Argument(metavar="PRESET", help="context7, everything, filesystem or github.")
    ],
    name: Annotated[str | None, typer.Option(help="The McpServer's name; the preset's if left out.")] = None,
) -> None:
    """Write the spec of a well-known MCP server."""
    from runner.api import serving
    from runner.git.checkout import Checkout

    name = preset if name is None else name
    path, notices = serving.add(Checkout(Path.cwd()), preset, name)
    output.result(str(path))
    for notice in notices:
        output.note(notice)
    output.note(f"Try it with `runner mcp tools {name}`. To use it, give an Agent `mcpServers: [{name}]`.")


@mcp.command()
def serve(
    reconcile: Annotated[
        bool, typer.Option("--reconcile", help="Also do the work, as a watch does.")
    ] = False,
) -> None:
    """Be an MCP server on stdio: as the Token whose secret is in RUNNER_TOKEN, or else as you."""
    from runner.gateway.mcp import stdio

    stdio.serve(Path.cwd(), output.note, reconciles=reconcile)
