"""Commands for what waits for a person."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from runner.cli import output
from runner.cli.options import AsJson, Offline, here, look
from runner.core.text import dollars, indented
from runner.run.waits import WAITS

commands = typer.Typer()
RequestId = Annotated[str, typer.Argument(metavar="ID", help="As `runner approvals` lists it.")]
Reason = Annotated[
    str | None, typer.Option(help="Why. It is recorded, and after a rejection the agent is told.")
]
_FILE: dict[str, Any] = {"exists": True, "dir_okay": False, "metavar": "PATH"}


@commands.command()
def approvals(offline: Offline = False, as_json: AsJson = False) -> None:
    """List the requests that wait for a person."""
    from runner.api import deciding
    from runner.run import asking

    with here() as site:
        world = deciding.with_gates(site, look(site, offline))
    waiting = deciding.pending(world)
    if as_json:
        return output.json(waiting)
    for each in waiting:
        output.result(
            f"{each.id}: {each.run} has used {each.tokens:,} tokens so far ({dollars(each.cost_usd)})\n"
        )
        expiry = each.expires_at and f"It expires at {each.expires_at}."
        parts = [
            asking.in_words(each.type, each.subject),
            each.why,
            *(f"It needs {quorum}." for quorum in each.quorums),
            each.holdup,
            asking.exactly("That file adds:", each.added) if each.added else None,
            expiry,
        ]
        output.result(indented("\n".join(filter(None, parts))))
        lines = [*filter(None, [each.url]), *WAITS[each.type].commands(each.id)] if each.type in WAITS else []
        output.result("".join(f"\n  {line}" for line in lines) + "\n")
    if world.forge_fault:
        output.note(f"Pull requests are not shown. {world.forge_fault.cause} {world.forge_fault.suggestion}")
    return None if waiting else output.result("Nothing waits for a person.")


@commands.command()
def approve(
    id: RequestId,
    reason: Reason = None,
    plan: Annotated[
        Path | None, typer.Option(**_FILE, help="For a plan: your own list of subtasks, in YAML or JSON.")
    ] = None,
    file: Annotated[Path | None, typer.Option(**_FILE, help="For a file request: the file.")] = None,
    printed: Annotated[
        str | None, typer.Option("--output", metavar="JSON", help="For an effect: what the tool would print.")
    ] = None,
    receipt: Annotated[str | None, typer.Option(help="For an effect: your evidence, such as a link.")] = None,
    happened: Annotated[
        bool | None,
        typer.Option("--happened/--not-happened", help="For an effect. If it did not, it runs again."),
    ] = None,
) -> None:
    """Approve a request. For a question, this skips it; for an effect, it records that as done."""
    _decide(
        id,
        "approved",
        reason=reason,
        plan=plan,
        file=file,
        output=printed,
        receipt=receipt,
        happened=happened,
    )


@commands.command()
def reject(id: RequestId, reason: Reason = None) -> None:
    """Reject a request. A plan goes back to the lead; for an effect, the run is cancelled."""
    _decide(id, "rejected", reason=reason)


@commands.command(context_settings={"ignore_unknown_options": True})
def answer(id: RequestId, text: Annotated[str, typer.Argument(help="What the agent is told.")]) -> None:
    """Answer an agent's question."""
    _decide(id, "approved", answer=text)


def _decide(id: str, decision: Literal["approved", "rejected"], **said: Any) -> None:
    from runner.api import deciding

    with here() as site:
        landed = deciding.decide(site, id, decision, **said)
    if landed.lacks:
        return output.result(f"Your decision is on {landed.place}, but {id} still waits. {landed.lacks}")
    verb = "answered" if said.get("answer") else decision
    output.result(f"{id} is {verb} on {landed.place}. `runner reconcile` goes on from there.")
    if site.checkout.has_remote and landed.is_commit:
        output.note("That is a commit on the remote: pull before your next push.")
    return None
