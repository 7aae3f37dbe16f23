"""The gateway's commands."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from runner.cli import output
from runner.cli.options import Teams
from runner.core.errors import RunnerError, UsageError

commands = typer.Typer()

_SETTINGS = """\
apiVersion: runner/v1
kind: Settings
metadata: {{name: default}}
spec:
  gateway:
    key: {{file: {file}}}
    publicKeys: [{public}]"""


@commands.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8420,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    reconcile: Annotated[
        bool, typer.Option("--reconcile", help="Also do the work, as a watch does.")
    ] = False,
    teams: Teams = None,
    link: Annotated[bool, typer.Option(help="Print a link that signs you in once, with every scope.")] = True,
    new_key: Annotated[
        bool, typer.Option("--new-key", help="Only make a gateway key, and show the Settings for it.")
    ] = False,
) -> None:
    """Serve the REST API, MCP, A2A and the console."""
    if new_key:
        return _make_key()
    if teams and not reconcile:
        raise UsageError("--team goes only with --reconcile.", "To limit a caller, give its Token `teams`.")
    if not all(map(find_spec, ("fastapi", "uvicorn", "python_multipart"))):
        raise RunnerError("The gateway's packages are not installed.", "Install gitops-runner[serve].")
    from runner.api.service.keys import ADD_A_KEY
    from runner.api.service.service import Service
    from runner.core import readiness
    from runner.gateway import origins, server
    from runner.gateway.app import app_for

    def announce() -> None:
        snapshot, (address, number, *_) = service.mirror.latest, listener.getsockname()
        shown = f"[{address}]:{number}" if ":" in address else f"{address}:{number}"
        if why := service.why_read_only(snapshot):
            output.note(f"This server only reads: {why}\n  {ADD_A_KEY}")
        if not origins.is_loopback(shown):
            output.note(
                "It speaks plain HTTP, so put TLS in front. It answers only to loopback and `gateway.urls`."
            )
        output.result(f"Serving on http://{shown}")
        readiness.announce()
        if link:
            local = shown.replace("0.0.0.0:", "127.0.0.1:").replace("[::]", "[::1]")
            base = (
                f"http://{local}"
                if origins.is_loopback(local) or not snapshot.gateway.urls
                else snapshot.gateway.urls[0]
            )
            output.result(f"Sign in at {app.state.link.offer(base)}")

    with server.listen(host, port) as listener:
        service = Service(Path.cwd(), output.note, reconciles=reconcile, teams=teams or ())
        app = app_for(service)
        return server.Server(app, service, announce).run([listener])


def _make_key() -> None:
    from runner.api.service import keys

    path, public = keys.create()
    place = f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)
    output.note(f"The private key is in {path}. Merge this, or add `gateway` to the Settings that you have:")
    output.result(_SETTINGS.format(file=json.dumps(place), public=public))
