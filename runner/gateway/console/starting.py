"""Starting a mission, or a team with a goal."""

import asyncio

from starlette.responses import Response

from runner.api.service import missions, submitting
from runner.gateway.console.forms import fields_of
from runner.gateway.console.view import PAGE, View
from runner.shapes.runs import Startable, Submission


async def choice(view: View) -> Response:
    return await view.page(
        "choice", found=await missions.listed(*view.asking, PAGE, view.query.get("cursor"))
    )


async def form(view: View) -> Response:
    chosen = await _chosen(view)
    return await view.page("start", chosen=chosen, fields=fields_of(chosen.input_schema))


async def submit(view: View) -> Response:
    chosen, form = await _chosen(view), view.form
    values = await asyncio.to_thread(form.values, fields_of(chosen.input_schema))
    goal = {"goal": form.required("goal")} if chosen.kind == "team" else {}
    given = Submission.model_validate({chosen.kind: chosen.name, "inputs": values} | goal)
    runs = (await submitting.submit(*view.asking, given, form.key, form.files)).runs
    return view.see("/runs", mission=chosen.name) if runs[1:] else view.see(f"/runs/{runs[0]}")


async def _chosen(view: View) -> Startable:
    return await missions.one(*view.asking, view.path["kind"], view.path["name"])
