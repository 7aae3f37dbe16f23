"""Teams, schedules and specs."""

import asyncio

from starlette.responses import Response

from runner.api.service import missions, schedules, specs
from runner.gateway.console.forms import Form
from runner.gateway.console.view import PAGE, View
from runner.shapes.specs import Proposed, SpecChange
from runner.spec.missions import goal_mission


async def teams(view: View) -> Response:
    found = await specs.listed(*view.asking, "Team", PAGE, view.query.get("cursor"))
    each = await asyncio.gather(*(specs.one(*view.asking, "Team", team.name) for team in found.items))
    return await view.page("teams", found=found, teams=each, startable=await _startable(view))


async def timetable(view: View) -> Response:
    found = await schedules.listed(*view.asking, PAGE, view.query.get("cursor"))
    view.follow(found)
    return await view.page("schedules", found=found)


async def run_now(view: View) -> Response:
    name = view.form.required("name")
    await schedules.run_now(*view.asking, name, view.form.key)
    return view.see("/runs", schedule=name)


async def listed(view: View) -> Response:
    found = await specs.listed(*view.asking, view.query.get("kind"), 4 * PAGE, view.query.get("cursor"))
    return await view.page("specs", found=found)


async def spec(view: View, proposed: Proposed | None = None) -> Response:
    found = await specs.one(*view.asking, view.path["kind"], view.path["name"])
    return await view.page("spec", spec=found, proposed=proposed)


async def edit(view: View) -> Response:
    form = view.form
    change = SpecChange(
        yaml=form.required("yaml"),
        digest=form.given("digest"),
        message=form.given("message"),
        review=bool(form.given("review")),
    )
    proposed = await specs.put(*view.asking, view.path["kind"], view.path["name"], change, form.key)
    view.form = Form()
    return await spec(view, proposed)


async def _startable(view: View) -> set[str]:
    if not view.can("submit"):
        return set()
    catalog = (await view.service.mirror.now()).catalog
    return {name for name in catalog.teams if missions.may_start(catalog, view.caller, goal_mission(name))}
