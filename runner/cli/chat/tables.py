"""Prints conversations, and an agent's equipment."""

from runner.api.chat.equipment import Equipment
from runner.api.chat.keeping import Card
from runner.cli import output, tracing
from runner.core.text import dollars, plural
from runner.history import narration
from runner.run.events import Equipped


def conversations(cards: list[Card]) -> None:
    if not cards:
        return output.note("This checkout has no conversation yet.")
    rows = (
        (
            *(
                card.id,
                card.updated_at[:16].replace("T", " "),
                card.choices.agent or "",
                dollars(card.cost_usd),
            ),
            *(plural(card.unapplied, "file") if card.unapplied else "", card.title),
        )
        for card in cards
    )
    return output.table(("ID", "UPDATED (UTC)", "AGENT", "COST", "UNAPPLIED", "BEGAN WITH"), rows)


def equipment(has: Equipment) -> None:
    listed = narration.equipment(Equipped(has.mode, has.groups, [], has.skills, has.servers))
    tracing.facts({"agent": has.agent} | {name: each for name, each in listed.items() if name != "tools"})
    output.result("")
    output.table(
        ("TOOL", "SOURCE", "EFFECT", "DECISION"),
        (
            (
                *(tool.name, tracing.source(tool.source, tool.origin.get("server")), tool.effect),
                tool.decision + (f"; for some calls {' or '.join(tool.otherwise)}" if tool.otherwise else ""),
            )
            for tool in has.tools
        ),
    )
    if has.inactive:
        output.result("")
        output.table(("INACTIVE", "KIND", "WHY"), ((each.name, each.kind, each.why) for each in has.inactive))
