"""The command that joins a fleet."""

import os
from pathlib import Path
from typing import Annotated

import typer

from runner.cli.options import Teams
from runner.core.errors import UsageError
from runner.core.text import one_line

commands = typer.Typer()


@commands.command()
def worker(
    queue: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Take runs with this label runner/queue. Repeatable."),
    ] = None,
    slots: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=10_000, help="Runs at once, for each queue. Default: maxRuns."),
    ] = None,
    teams: Teams = None,
) -> None:
    """Advance the runs that Temporal hands out, until stopped.

    `runner reconcile --engine temporal` gives it those runs. TEMPORAL_ADDRESS says where it is.
    """
    import asyncio

    from runner.api.working import Working
    from runner.cli.progress import Lines
    from runner.spec.kinds.base import is_name
    from runner.spec.kinds.fleet import DEFAULT_QUEUE

    for name in (name for name in queue or () if not is_name(name)):
        advice = "Use lower-case letters, digits, - and _, and give --queue once for each."
        raise UsageError(f"--queue: {one_line(name, 80)!r} is not the name of a queue.", advice)

    async def work() -> None:
        working = Working(Path.cwd(), Lines(), teams or ())
        if not await working.run([*dict.fromkeys(queue or [DEFAULT_QUEUE])], slots):
            os._exit(0)  # the SDK would wait for Temporal for ever, and everything is pushed

    asyncio.run(work())
