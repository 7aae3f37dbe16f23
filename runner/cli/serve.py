"""The gateway's commands."""

from pathlib import Path
from typing import Annotated

import typer

from runner.cli import output

commands = typer.Typer()


@commands.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8420,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Serve the REST API, MCP, A2A and the console."""
    import socket

    import uvicorn

    from runner.api.service.service import Service
    from runner.gateway.app import app_for

    service = Service(Path.cwd(), output.note)
    with socket.create_server((host, port)) as listener:
        output.result(f"Serving on http://{host}:{listener.getsockname()[1]}")
        config = uvicorn.Config(app_for(service), access_log=False, log_level="warning")
        uvicorn.Server(config).run([listener])
