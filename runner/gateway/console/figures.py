"""Costs and quality."""

from starlette.responses import Response

from runner.api.service import accounts
from runner.api.service.refusals import Refusal
from runner.gateway.console.view import PAGE, View
from runner.history.quality.measures import KEYS
from runner.history.report import charts
from runner.models.messages import Json
from runner.shapes.history import Among, QualityQuestion


async def costs(view: View) -> Response:
    view.caller.require("read")
    try:
        figures = await accounts.charted(*view.asking, Among(**_among(view)))
    except Refusal as refusal:
        view.refuse(refusal)
        return await view.page("costs", figures=None)
    budgets = await accounts.budgets(*view.asking, PAGE, view.query.get("cursor"))
    drawn = {"spending": charts.spending(figures), "outcomes": charts.outcomes(figures)}
    return await view.page("costs", figures=figures, total=figures.total, budgets=budgets, **drawn)


async def quality(view: View) -> Response:
    view.caller.require("read")
    by, found = view.query.get("by", "team"), None
    try:
        found = await accounts.quality(*view.asking, QualityQuestion(by=[by], **_among(view)))
    except Refusal as refusal:
        view.refuse(refusal)
    return await view.page("quality", found=found, by=by, keys=list(KEYS))


def _among(view: View) -> Json:
    lists = {name: view.query.get(name, "").split() for name in ("team", "mission")}
    return lists | {"since": view.query.get("since")}
