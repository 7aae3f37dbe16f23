"""Asking the history."""

import asyncio

from starlette.responses import Response

from runner.api.service import querying
from runner.api.service.refusals import Refusal
from runner.gateway.console.forms import Field, fields_of, spelled
from runner.gateway.console.view import View
from runner.shapes.history import SavedQuery, Sql, Table, Values

ROWS, SAVED = 1000, 1000


async def page(view: View, table: Table | None = None) -> Response:
    saved, chosen = await _saved(view)
    rows = (
        [[None if cell is None else spelled(cell) for cell in row] for row in table.rows[:ROWS]]
        if table
        else []
    )
    facts = {"saved": saved, "chosen": chosen, "fields": _fields(chosen), "table": table, "rows": rows}
    return await view.page("sql", views=await querying.schema(*view.asking), **facts)


async def ask(view: View) -> Response:
    if chosen := (await _saved(view))[1]:
        values = await asyncio.to_thread(view.form.values, _fields(chosen))
        return await page(
            view, await querying.run_saved(*view.asking, chosen.name, Values(parameters=values))
        )
    return await page(view, await querying.sql(*view.asking, Sql(sql=view.form.required("sql"))))


async def _saved(view: View) -> tuple[list[SavedQuery], SavedQuery | None]:
    """All of them, and the one that is open."""
    saved, name = (await querying.listed(*view.asking, SAVED)).items, view.query.get("saved")
    chosen = next((each for each in saved if each.name == name), None)
    if name and not chosen:
        raise Refusal("not_found", f"There is no valid Query {name!r}.")
    return saved, chosen


def _fields(chosen: SavedQuery | None) -> list[Field]:
    return fields_of({"properties": chosen.parameters}) if chosen else []
