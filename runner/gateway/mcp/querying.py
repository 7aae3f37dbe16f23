"""The tool for SQL."""

from itertools import accumulate, takewhile
from typing import Any

import orjson
from pydantic import Field

from runner.api.service import querying
from runner.api.service.refusals import Refusal
from runner.core.text import plural
from runner.gateway.mcp.tool import MOST_CHARS, Call, Quoting, bounded, tool
from runner.shapes.base import Id
from runner.shapes.history import Sql, Values

CELL_CHARS = 2000


class Asked(Values):
    sql: str | None = Field(default=None, min_length=1, max_length=100_000, description="One SELECT.")
    saved: Id | None = Field(default=None, description="In place of `sql`: the name of a saved query.")


class Found(Quoting):
    columns: list[str]
    rows: list[list[Any]]


@tool("Query the history with SQL", "read")
async def query(call: Call, given: Asked) -> Found:
    """Ask about past runs, costs and failures in DuckDB's SQL. It only reads, and sees only the runs that you
    may. `read` runner://sql for every view, column and saved query. The main views:
    - runs(run, mission, team, phase, reason, started_at, finished_at, cost_usd)
    - model_calls(run, time, agent, model, input_tokens, output_tokens, cost_usd, duration_ms)
    - tool_calls(run, time, agent, tool, outcome, arguments, duration_ms)
    - approvals(id, run, type, decision, decided_by, requested_at, decided_at)
    """
    service, caller, parameters = call.service, call.caller, given.parameters
    if given.sql and not given.saved:
        table = await querying.sql(service, caller, Sql(sql=given.sql, parameters=parameters))
    elif given.saved and not given.sql:
        table = await querying.run_saved(service, caller, given.saved, Values(parameters=parameters))
    else:
        raise Refusal("invalid_request", "Give either `sql` or `saved`.")
    whole = table.model_dump(mode="json")["rows"]
    rows = [[bounded(cell, CELL_CHARS) for cell in row] for row in whole]
    sizes = accumulate(len(orjson.dumps(each)) + 1 for each in [table.columns, *rows])
    if (fitting := len(list(takewhile(MOST_CHARS.__ge__, sizes))) - 1) < min(len(rows), 1):
        raise Refusal("too_large", "Not even one row fits in a result.", "Select fewer columns.")
    advice = f"It gave {plural(len(rows), 'row')}."
    if fitting < len(rows):
        advice += f" Only the first {fitting:,} fit: aggregate, or use ORDER BY with OFFSET {fitting}."
    if rows[:fitting] != whole[:fitting]:
        advice += " Long values are cut short; substr() gives the rest."
    return Found(next=advice, columns=table.columns, rows=rows[:fitting])
