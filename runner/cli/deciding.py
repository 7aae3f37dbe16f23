"""Commands for what waits for a person."""

from typing import Annotated, Literal

import typer

from runner.cli import output
from runner.cli.options import AsJson, Offline, here, look
from runner.core.text import dollars

commands = typer.Typer()
RequestId = Annotated[str, typer.Argument(metavar="ID", help="As `runner approvals` lists it.")]
Reason = Annotated[
    str | None, typer.Option(help="Why. It is recorded, and after a rejection the agent is told.")
]


@commands.command()
def approvals(offline: Offline = False, as_json: AsJson = False) -> None:
    """List the requests that wait for a person."""
    from runner.api import deciding
    from runner.cli import narration

    with here() as site:
        world = look(site, offline)
    waiting = deciding.pending(world)
    if as_json:
        return output.json(waiting)
    for each in waiting:
        how = f"answer {each.id} TEXT" if each.type == "question" else f"approve {each.id}"
        output.result(
            f"{each.id}: {each.run} has used {each.tokens:,} tokens so far ({dollars(each.cost_usd)})\n"
        )
        output.result(narration.indented(narration.request(each.type, each.subject)))
        output.result(f"\n  runner {how}\n  runner reject {each.id} --reason TEXT\n")
    return None if waiting else output.result("Nothing waits for a person.")


@commands.command()
def approve(id: RequestId, reason: Reason = None) -> None:
    """Approve a request. For a question, this skips it."""
    _decide(id, "approved", reason=reason)


@commands.command()
def reject(id: RequestId, reason: Reason = None) -> None:
    """Reject a request. A plan goes back to the lead."""
    _decide(id, "rejected", reason=reason)


@commands.command(context_settings={"ignore_unknown_options": True})
def answer(id: RequestId, text: Annotated[str, typer.Argument(help="What the agent is told.")]) -> None:
    """Answer an agent's question."""
    _decide(id, "approved", answer=text)


def _decide(id: str, decision: Literal["approved", "rejected"], **words: str | None) -> None:
    from runner.api import deciding

    with here() as site:
        branch = deciding.decide(site, id, decision, **words)
    verb = "answered" if words.get("answer") else decision
    output.result(f"{id} is {verb} on {branch}. `runner reconcile` goes on from there.")
    if site.checkout.has_remote:
        output.note("That is a commit on the remote: pull before your next push.")
