"""Prints the trace of a run."""

from dataclasses import asdict

from runner.api.auditing import Audit
from runner.cli import output
from runner.core.text import one_line, plural
from runner.history import narration
from runner.history.trace import Call


def audit(found: Audit, *, as_json: bool = False) -> None:
    if as_json:
        equipped = [
            {"time": each.time, "agent": each.agent, "task": each.task} | asdict(each.has)
            for each in found.equipped
        ]
        return output.json(vars(found) | {"equipped": equipped})
    output.result(f"{found.run}: {plural(found.total_calls, 'tool call')}")
    for each in {(each.agent, each.has.mode): each for each in found.equipped}.values():
        output.result(f"\n{each.agent}, from {each.time[11:19]}")
        facts(narration.equipment(each.has), indent="  ")
    if found.calls:
        output.result("")
        columns = ("TIME", "AGENT", "TOOL", "SOURCE", "DECISION", "OUTCOME", "ARGUMENTS")
        output.table(columns, map(_row, found.calls))
    if earlier := found.total_calls - len(found.calls):
        output.note(f"{earlier:,} earlier ones are left out. Raise the limit to see them.")
    if found.outside_calls:
        output.note(f"Outside agents report {found.outside_calls:,} more. See `runner logs {found.run}`.")
    return None


def facts(named: dict[str, str], indent: str = "") -> None:
    for name, value in named.items():
        output.result(f"{indent}{name + ':':9}{value}")


def source(kind: str, *origin: str | None) -> str:
    return f"{kind} ({one_line(', '.join(filter(None, origin)))})" if any(origin) else kind


def _row(call: Call) -> tuple[str, ...]:
    return (
        *(call.time[11:19], call.agent or "", one_line(call.tool, 64)),
        source(call.source, call.server, call.transport, call.remote_name),
        *(call.decision, call.outcome, one_line(call.arguments, 60)),
    )
