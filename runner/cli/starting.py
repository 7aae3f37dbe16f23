"""The first five minutes."""

import typer

from runner.cli import output
from runner.cli.options import here

commands = typer.Typer()


@commands.command()
def init() -> None:
    """Create the state branch."""
    from runner.api import initialising

    with here() as site:
        output.result("Created runner/state." if initialising.init(site) else "runner/state exists already.")
