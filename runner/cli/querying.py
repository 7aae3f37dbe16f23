"""SQL over the history."""

import typer

commands = typer.Typer()
