"""The channels, and what is stuck in them."""

from starlette.responses import Response

from runner.api.service import channels
from runner.api.service.refusals import Refusal
from runner.gateway.console.view import PAGE, View
from runner.shapes.channels import Resolution, Retry


async def listed(view: View) -> Response:
    found = await channels.listed(*view.asking, PAGE, view.query.get("cursor"))
    view.follow(found)
    return await view.page("channels", found=found)


async def one(view: View, **outcome: object) -> Response:
    """It is not live, or a box that is ticked could be drawn anew."""
    name = view.path["name"]
    channel = await channels.one(*view.asking, name)
    waiting = await channels.deliveries(*view.asking, name, PAGE, view.query.get("cursor"))
    return await view.page(
        "channel", channel=channel, waiting=waiting, **{"tested": None, "mended": None} | outcome
    )


async def operate(view: View) -> Response:
    form, name = view.form, view.path["name"]
    verb, ids = form.required("verb"), form.all("id")
    if verb in ("again", "sent", "cancelled") and not ids:
        raise Refusal("invalid_request", "No message is ticked.", "Nothing was done.")
    match verb:
        case "test":
            return await one(view, tested=await channels.test(*view.asking, name, form.key))
        case "retry" | "again":
            done = await channels.retry(*view.asking, name, Retry(ids=ids), form.key)
        case "resume":
            done = await channels.resume(*view.asking, name, form.key)
        case "reset":
            done = await channels.reset_cursor(*view.asking, name, form.key)
        case _:
            given = Resolution.model_validate({"ids": ids, "status": verb, "reason": form.required("reason")})
            done = await channels.resolve(*view.asking, name, given, form.key)
    return await one(view, mended=done)
