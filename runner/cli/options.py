"""Options and steps that several commands share."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from runner.cli import output
from runner.core.errors import UsageError

if TYPE_CHECKING:
    from runner.history.selection import Selection
    from runner.reconcile.past import Past
    from runner.reconcile.site import Site
    from runner.reconcile.world import World

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Offline = Annotated[bool, typer.Option("--offline", help="Use the copy of the state on this machine.")]
RunName = Annotated[
    str,
    typer.Argument(
        metavar="RUN", help="A run's id, or the name of a Mission, Schedule or Trigger for its latest run."
    ),
]
Teams = Annotated[
    list[str] | None, typer.Option("--team", metavar="NAME", help="Only this team's runs. Repeatable.")
]
Without = Annotated[
    list[str] | None, typer.Option(metavar="SECRET", help="The machine is meant to lack this. Repeatable.")
]
Missions = Annotated[
    list[str] | None, typer.Option("--mission", metavar="NAME", help="Only this mission's runs. Repeatable.")
]
Labels = Annotated[
    list[str] | None,
    typer.Option("--label", metavar="NAME=VALUE", help="Only runs with this label. Repeatable."),
]
Since = Annotated[
    str | None,
    typer.Option("--since", metavar="TIME", help="From then on: 7d, 2027-03 or 2027-03-14, in UTC."),
]
Until = Annotated[str | None, typer.Option("--until", metavar="TIME", help="Up to the end of that time.")]
Inputs = Annotated[
    list[str] | None, typer.Option("--input", metavar="NAME=VALUE", help="One of the inputs. Repeatable.")
]


def inputs_of(pairs: list[str] | None, option: str = "--input") -> dict[str, str]:
    inputs: dict[str, str] = {}
    for name, has_value, value in (pair.partition("=") for pair in pairs or ()):
        if not (name and has_value) or name in inputs:
            raise UsageError(
                f"{option} {name} has no value, or is given twice.", "Give each once, as NAME=VALUE."
            )
        inputs[name] = value
    return inputs


def keys_of(by: list[str]) -> list[str]:
    """`--by` may be repeated, or list several with commas."""
    return list(dict.fromkeys(key.strip() for each in by for key in each.split(",")))


def here() -> "Site":
    from runner.reconcile.site import Site

    return Site(Path.cwd())


def look(site: "Site", offline: bool) -> "World":
    from runner.reconcile import looking

    return looking.look(site, offline=offline, notice=output.note)


@contextmanager
def past(offline: bool, chosen: "Selection | None" = None) -> Iterator["Past"]:
    from runner.reconcile.past import Past

    # DuckDB can ignore Python's Ctrl-C until the query ends, and the cache is safe to kill.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with here() as site, Past(site, offline=offline, notice=output.note) as opened:
        if chosen and (chosen.teams or chosen.missions or chosen.labels):
            for warning in chosen.strangers(opened.history):
                output.note(warning)
        yield opened


def selection(
    teams: Teams = None,
    missions: Missions = None,
    labels: Labels = None,
    since: Since = None,
    until: Until = None,
) -> "Selection":
    from runner.history.selection import Selection, period

    start, end = period(since)[0] if since else None, period(until)[1] if until else None
    if start and end and start >= end:
        raise UsageError(f"--since {since} is not before --until {until}.", "Swap them.")
    return Selection(teams or (), missions or (), inputs_of(labels, "--label"), start, end)
