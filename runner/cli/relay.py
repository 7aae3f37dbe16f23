"""The relay's command."""

from pathlib import Path
from typing import Annotated

import typer

from runner.cli import output

commands = typer.Typer()


@commands.command()
def relay(
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Default: `relay.address` of Settings.")
    ] = None,
) -> None:
    """Let many runners share their pushes, and the providers' limits."""
    import asyncio

    from runner.api import relaying

    asyncio.run(relaying.relay(Path.cwd(), listen, output.note))
