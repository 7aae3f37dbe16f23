"""Which page is where. A form goes to the page that it is on, so a refusal can show that page again."""

from collections.abc import Awaitable, Callable

from fastapi import APIRouter, Request
from pydantic import TypeAdapter, ValidationError
from starlette.responses import Response

from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.core.errors import RunnerError
from runner.gateway.console import (
    approvals,
    catalog,
    channels,
    drawing,
    figures,
    git,
    runs,
    sandboxes,
    sql,
    starting,
)
from runner.gateway.console.forms import Form
from runner.gateway.console.view import Unchanged, View
from runner.shapes.base import Id

Handler = Callable[[View], Awaitable[Response]]
# What shows each page, and what takes its forms.
PAGES: dict[str, tuple[Handler, Handler | None]] = {
    "/": (approvals.waiting, None),
    "/approvals/{id}": (approvals.request, approvals.decide),
    "/start": (starting.choice, None),
    "/start/{kind}/{name}": (starting.form, starting.submit),
    "/runs": (runs.listed, None),
    "/runs/{run}": (runs.overview, runs.steer),
    "/runs/{run}/transcript": (runs.steps, None),
    "/runs/{run}/transcript/{seq}": (runs.step, None),
    "/runs/{run}/diff": (runs.diff, None),
    "/runs/{run}/git": (git.panel, git.operate),
    "/sandboxes": (sandboxes.listed, None),
    "/sandboxes/{id}": (sandboxes.one, sandboxes.order),
    "/teams": (catalog.teams, None),
    "/schedules": (catalog.timetable, catalog.run_now),
    "/channels": (channels.listed, None),
    "/channels/{name}": (channels.one, channels.operate),
    "/specs": (catalog.listed, None),
    "/specs/{kind}/{name}": (catalog.spec, catalog.edit),
    "/costs": (figures.costs, None),
    "/quality": (figures.quality, None),
    "/sql": (sql.page, sql.ask),
}
_ID = TypeAdapter(Id)
_EXPECTED = (RunnerError, OSError, ValidationError)


def routes(service: Service) -> APIRouter:
    router = APIRouter()
    for path, (show, act) in PAGES.items():
        methods = ["GET", "POST"] if act else ["GET"]
        router.add_api_route(path, _endpoint(show, act), methods=methods, name=f"console {path}")

    @router.get("/static/{name}")
    async def static(name: str) -> Response:
        if not (asset := drawing.assets().get(name)):
            raise Refusal("not_found", "There is no such file.")
        return Response(asset.content, 200, {"Cache-Control": "max-age=31536000, immutable"}, asset.type)

    return router


def _endpoint(show: Handler, act: Handler | None) -> Callable[[Request], Awaitable[Response]]:
    async def answer(view: View) -> Response:
        for name in view.path.values():
            _ID.validate_python(name)
        if act and view.request.method == "POST":
            try:
                view.form = await Form.of(view.request)
                return await act(view)
            except _EXPECTED as error:
                view.refuse(error)
        return await show(view)

    async def endpoint(request: Request) -> Response:
        view = View(request)
        try:
            return await answer(view)
        except Unchanged:
            return Response(status_code=304)
        except _EXPECTED as error:
            return await view.refused(error)

    return endpoint
