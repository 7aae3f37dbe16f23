"""`report.md`: an account of a run that reads well on a forge."""

from collections import defaultdict
from functools import cache
from typing import TYPE_CHECKING

from runner.run import operations
from runner.run.ledger import Charge
from runner.run.state import RunState
from runner.run.summary import Summary

if TYPE_CHECKING:
    from jinja2 import Template


def report(state: RunState, summary: Summary) -> str:
    charges: dict[str, list[Charge]] = defaultdict(list)
    for charge in state.ledger.charges.values():
        charges[charge.event.agent or "a lost runner"].append(charge)
    costs = [_cost_row(agent, own) for agent, own in charges.items()]
    return _template().render(run=state, summary=summary, costs=costs, operations=operations)


def _cost_row(agent: str, charges: list[Charge]) -> dict[str, object]:
    priced = [charge.usd for charge in charges if charge.usd is not None]
    return {
        "agent": agent,
        "calls": len(charges),
        "estimated": sum(charge.source == "estimated" for charge in charges),
        "input": sum(charge.usage.input_tokens for charge in charges),
        "output": sum(charge.usage.output_tokens for charge in charges),
        "usd": sum(priced) if len(priced) == len(charges) else None,
    }


@cache
def _template() -> "Template":
    from runner.core.templates import environment

    return environment().get_template("report.md.j2")
