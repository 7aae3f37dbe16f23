"""Options and steps that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from runner.cli import output
from runner.core.clock import format_duration

if TYPE_CHECKING:
    from runner.reconcile.site import Site
    from runner.reconcile.world import World

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Offline = Annotated[bool, typer.Option("--offline", help="Use the copy of the state on this machine.")]
RunName = Annotated[
    str, typer.Argument(metavar="RUN", help="A run's id, or a mission's name for its latest run.")
]


def here() -> "Site":
    from runner.reconcile.site import Site

    return Site(Path.cwd())


def look(site: "Site", offline: bool) -> "World":
    from runner.api import looking

    world = looking.look(site, offline=offline)
    if offline:
        output.note(
            f"Offline: this state was written {format_duration(looking.age_seconds(site, world))} ago."
        )
    return world
