"""The containers on the server's machine."""

from pydantic import TypeAdapter
from starlette.responses import Response

from runner.api.sandboxing import Verb
from runner.api.service import sandboxes
from runner.gateway.console.view import PAGE, View
from runner.shapes.runs import Order

_VERB: TypeAdapter[Verb] = TypeAdapter(Verb)


async def listed(view: View) -> Response:
    found = await sandboxes.listed(*view.asking, PAGE, view.query.get("cursor"))
    view.follow(found)
    return await view.page("sandboxes", found=found)


async def one(view: View) -> Response:
    found = await sandboxes.one(*view.asking, view.path["id"])
    view.follow(found)
    return await view.page("sandbox", sandbox=found)


async def order(view: View) -> Response:
    form, id = view.form, view.path["id"]
    verb, given = _VERB.validate_python(form.required("verb")), Order(reason=form.given("reason"))
    await sandboxes.order(*view.asking, id, verb, given, form.key)
    return view.see(f"/sandboxes/{id}")
