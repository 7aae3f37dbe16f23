"""Commands for the callers of the gateway."""

from pathlib import Path
from typing import Annotated

import typer

from runner.cli import output
from runner.cli.options import AsJson, Offline, here, look
from runner.core.errors import UsageError

commands = typer.Typer()
group = typer.Typer(no_args_is_help=True)
commands.add_typer(group, name="token", help="Create, list and revoke the tokens of the gateway's callers.")
Name = Annotated[str, typer.Argument(metavar="NAME", help="The Token's name.")]


@group.command()
def create(
    name: Name,
    principal: Annotated[
        str | None, typer.Option(metavar="LOGIN", help="Who calls with it. By default, its name.")
    ] = None,
    scope: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="read (the default), submit, approve, signal, control, exec, reconcile, operations or "
            "admin. Repeatable.",
        ),
    ] = None,
    mission: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A mission that it may start. Repeatable.")
    ] = None,
    team: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A team that it may give work. Repeatable.")
    ] = None,
    usd: Annotated[float | None, typer.Option(help="What its runs may spend in a day.")] = None,
    expires: Annotated[
        str, typer.Option(metavar="WHEN", help="A duration, a date, a time or never.")
    ] = "90d",
    as_json: AsJson = False,
) -> None:
    """Write a Token spec, and print its secret, once. It works when the spec is merged."""
    from pydantic import ValidationError

    from runner.api import tokens
    from runner.cli.options import keys_of
    from runner.git.checkout import Checkout
    from runner.shapes.authority import NewToken

    given = {"name": name, "principal": principal, "scopes": keys_of(scope or ["read"]), "expires": expires}
    given |= {"missions": keys_of(mission or []), "teams": keys_of(team or [])}
    try:
        wanted = NewToken.model_validate({**given, "budget": {"usd": usd}})
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{fault['input']!r} is not valid for its {fault['loc'][0]}: {fault['msg']}."
        raise UsageError(cause, "`runner token create --help` says more.") from error
    made = tokens.create(Checkout(Path.cwd()), wanted)
    if as_json:
        output.json({"name": made.name, "secret": made.secret, "path": str(made.path)})
    else:
        output.result(made.secret)
    for notice in (
        f"Wrote {made.path}. Merge it. The secret is stored nowhere, so keep it now.",
        *made.notices,
    ):
        output.note(notice)


@group.command("list")
def list_tokens(offline: Offline = False, as_json: AsJson = False) -> None:
    """List the merged Tokens, and whether each works."""
    from runner.api import tokens

    with here() as site:
        found = tokens.listed(look(site, offline))
    if as_json:
        return output.json([each.model_dump() for each in found])
    if not found:
        return output.result("No Token is merged. `runner token create NAME` writes one.")
    rows = (
        [each.name, each.principal, each.status, ", ".join(each.scopes), (each.expires or "never")[:16]]
        for each in found
    )
    return output.table(["NAME", "PRINCIPAL", "STATUS", "SCOPES", "EXPIRES"], rows)


@group.command()
def revoke(
    name: Name, reason: Annotated[str | None, typer.Option(help="Why. It is recorded.")] = None
) -> None:
    """Stop a Token for good, on every server within seconds. It needs no merge."""
    from runner.api import tokens

    with here() as site:
        had_worked = tokens.revoke(site, name, reason)
    output.result(f"{name} is revoked. Its runs go on." if had_worked else f"{name} was revoked already.")
