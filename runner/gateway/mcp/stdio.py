"""The same server for one client, which started this process and ends it by closing its input."""

import asyncio
import json
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mcp.server.context import ServerRequestContext
from mcp.server.stdio import stdio_server

from runner.api.service.callers import Caller
from runner.api.service.keys import ADD_A_KEY
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.core.errors import RunnerError
from runner.gateway import bodies
from runner.gateway.mcp.server import server_for

VARIABLE = "RUNNER_TOKEN"


def serve(root: Path, log: Callable[[str], None], *, reconciles: bool) -> None:
    secret = os.environ.pop(VARIABLE, None)  # no child process gets it
    # A thread waits for the input, so nothing gentler would end it. To die is safe at any moment.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    service = Service(root, log, reconciles=reconciles)
    try:
        snapshot = service.mirror.latest
        log(f"Serving MCP on stdio as {_caller(snapshot, secret).principal}.")
        if why := service.why_read_only(snapshot):
            log(f"This server only reads: {why}\n  {ADD_A_KEY}")
        asyncio.run(_serve(service, secret))
    finally:
        service.mirror.close()


def _caller(snapshot: Snapshot, secret: str | None) -> Caller:
    """An empty variable is a token that failed to arrive, and must not mean every right."""
    if secret is None:
        return Caller.operator(snapshot.observer.site.user)
    try:
        return snapshot.caller(secret.strip())
    except RunnerError:
        advice = "Set it to the secret of a merged Token that is neither expired nor revoked."
        raise Refusal("unauthenticated", f"{VARIABLE} holds no valid token.", advice) from None


async def _serve(service: Service, secret: str | None) -> None:
    async def admit(context: ServerRequestContext) -> Caller:
        """What the guard does for HTTP."""
        snapshot = await service.mirror.recent()
        caller, limits = _caller(snapshot, secret), snapshot.gateway.limits
        service.requests.count(caller.principal, limits.requests)
        body = json.dumps(context.params, ensure_ascii=False).encode()
        if len(body) > limits.json_bytes:
            advice = "`gateway.limits.jsonBytes` sets that."
            raise Refusal("too_large", f"The request is over {limits.json_bytes:,} bytes.", advice)
        bodies.check_json(body)
        return caller

    server = server_for(service, admit)
    reconciling = service.reconciler and asyncio.create_task(service.reconciler.run())
    try:
        async with stdio_server() as (read, write):
            await server.run(read, write, server.create_initialization_options())
    finally:
        if reconciling:
            reconciling.cancel()
            with suppress(asyncio.CancelledError):
                await reconciling
