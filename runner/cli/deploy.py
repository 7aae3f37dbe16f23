"""Commands that run the runner as a service of another machine."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from runner.cli import output
from runner.cli.options import AsJson, Teams, Without, here
from runner.cli.starting import print_findings
from runner.core.errors import UsageError

if TYPE_CHECKING:
    from runner.api.deploying.duty import Duty

commands = typer.Typer()
group = typer.Typer(no_args_is_help=True)
commands.add_typer(group, name="deploy", help="Run this version as a service on another machine.")

ROLES = {
    "watcher": ["reconcile", "--watch"],
    "worker": ["worker"],
    "gateway": ["serve", "--no-link"],
    "relay": ["relay"],
}
Role = Annotated[
    Literal["watcher", "worker", "gateway", "relay"], typer.Option(help="What the service does.")
]
HostName = Annotated[
    str, typer.Argument(metavar="HOST", help="As ssh takes it: USER@HOST, or ssh://HOST:PORT.")
]
Name = Annotated[str | None, typer.Option(help="The service's. Default: REPOSITORY-ROLE, and the teams.")]
Origin = Annotated[
    str | None, typer.Option(metavar="URL", help="Where the host reaches the repository. Default: origin.")
]
Python = Annotated[str, typer.Option(metavar="PROGRAM", help="The host's Python, 3.11 or newer.")]
SshConfig = Annotated[
    Path | None, typer.Option(metavar="FILE", exists=True, dir_okay=False, help="In place of ~/.ssh/config.")
]


@group.command()
def ssh(
    host: HostName,
    options: Annotated[
        list[str] | None, typer.Argument(metavar="[-- OPTION...]", help="For the service's own command.")
    ] = None,
    role: Role = "watcher",
    teams: Teams = None,
    env: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Send this variable of yours. The host keeps it. Repeatable."),
    ] = None,
    without: Without = None,
    name: Name = None,
    origin: Origin = None,
    python: Python = "python3",
    ssh_config: SshConfig = None,
    as_json: AsJson = False,
) -> None:
    """Install this very version as a service, or upgrade it. A failure leaves the running one in place."""
    from runner.api.deploying import orders
    from runner.api.deploying.ssh import Host

    target, variables = Host(host, ssh_config, python), orders.variables_of(env or [])
    if both := sorted(variables.keys() & set(without or ())):
        raise UsageError(f"{both[0]} is given to both --env and --without.", "Leave one out.")
    command, duty = _work(role, sorted(set(teams or ())), options or [], without or [])
    with here() as site:
        origin = orders.origin_of(site.checkout, origin)
        name = orders.require_name(orders.name_of(origin, role, duty.teams) if name is None else name)
        findings = orders.deploy(site, target, orders.Service(name, origin, command, duty), variables)
    print_findings(findings, as_json)


@group.command()
def check(
    host: HostName, python: Python = "python3", ssh_config: SshConfig = None, as_json: AsJson = False
) -> None:
    """Inspect a host, and show whether its services are up. Nothing is changed."""
    from runner.api.deploying.ssh import Host

    print_findings(Host(host, ssh_config, python).ask("check", {"python": python}), as_json)


@group.command()
def undeploy(
    host: HostName,
    role: Role = "watcher",
    teams: Teams = None,
    name: Name = None,
    python: Python = "python3",
    ssh_config: SshConfig = None,
    as_json: AsJson = False,
) -> None:
    """Stop a service in good order, and remove it with its variables."""
    from runner.api.deploying import orders
    from runner.api.deploying.ssh import Host

    repository = None
    if name is None:
        origin = orders.origin_of(here().checkout, None)
        name, repository = orders.name_of(origin, role, [*set(teams or ())]), orders.repository_of(origin)
    order = {"name": orders.require_name(name), "repository": repository}
    print_findings(Host(host, ssh_config, python).ask("undeploy", order), as_json)


@group.command()
def connect(origin: Annotated[str, typer.Argument(metavar="URL", help="The repository's address.")]) -> None:
    """Make this empty folder the checkout of a service, as the container does when it starts."""
    from runner.api.deploying import connecting

    connecting.connect(Path.cwd(), origin)


@group.command(hidden=True)
def trial(origin: str, duty: str) -> None:
    """The new version runs this on the host, before it replaces the old."""
    import json

    from runner.api.deploying import fitness
    from runner.api.deploying.duty import Duty

    findings = fitness.trial(Path.cwd(), origin, Duty(**json.loads(duty)))
    for found in findings:
        output.json(found, one_line=True)
    raise typer.Exit(max(found.exit_code for found in findings))


def _work(role: str, teams: list[str], options: list[str], without: list[str]) -> tuple[list[str], "Duty"]:
    from runner.api.deploying.duty import Duty
    from runner.spec.kinds.fleet import DEFAULT_QUEUE

    if teams and role == "relay":
        raise UsageError("A relay is for the whole repository.", "Leave out --team.")
    command = [*ROLES[role], *options]
    given = _parsed(command)
    for option in ("teams", "link", "new_key", "supervised", "queue" if teams else ""):
        if given.get(option):
            shown = "--" + option.replace("_", "-").removesuffix("s")
            raise UsageError(f"{shown} cannot be among this service's options.", "Leave it out after `--`.")
    if teams and role == "gateway" and not given["reconcile"]:
        command.append("--reconcile")
    command += (word for team in teams for word in ("--team", team))
    tends = role == "watcher" or (role == "gateway" and bool(teams or given["reconcile"]))
    dispatches = given.get("engine") == "temporal"
    return command, Duty(
        advances=role == "worker" or (tends and not dispatches),
        tends=tends,
        serves=role == "gateway",
        uses_temporal=role == "worker" or dispatches,
        teams=teams,
        queues=list(given["queue"] or [DEFAULT_QUEUE]) if role == "worker" else [],
        without=without,
    )


def _parsed(command: list[str]) -> dict[str, Any]:
    """By the command itself, so that a mistyped option ends here."""
    from runner.cli import load

    known: Any = typer.main.get_command(load(command[0]))
    return dict(known.commands[command[0]].make_context(f"runner {command[0]}", command[1:]).params)
