"""What waits for a person, and deciding it."""

import asyncio

import orjson
from starlette.responses import Response

from runner.api.service import approvals, runs
from runner.api.service.refusals import Refusal
from runner.gateway.console import plans
from runner.gateway.console.forms import Field, Form, fields_of
from runner.gateway.console.view import PAGE, View
from runner.models.messages import Json
from runner.shapes.approvals import Approval, ApprovalFilter, Decision
from runner.shapes.runs import RunFilter

LATEST = 8


async def waiting(view: View) -> Response:
    if view.caller.has("submit") and not view.caller.has("read"):
        return view.see("/start")
    mine = await approvals.listed(
        *view.asking, ApprovalFilter(may_decide=True), PAGE, view.query.get("cursor")
    )
    others = await approvals.listed(
        *view.asking, ApprovalFilter(may_decide=False), PAGE, view.query.get("others")
    )
    latest = await runs.listed(*view.asking, RunFilter(), LATEST)
    view.follow(mine, others, latest)
    return await view.page("waiting", mine=mine, others=others, latest=latest.items)


async def request(view: View) -> Response:
    asked = await approvals.get(*view.asking, view.path["id"])
    view.follow(asked)
    try:
        run = await runs.detail(*view.asking, asked.run)
    except Refusal:  # an approver whom a Policy names sees the run only while it waits
        run = None
    rows = plans.edited(view.form, asked) if asked.type == "plan" else []
    return await view.page("approval", asked=asked, run=run, rows=rows, fields=_fields(asked))


async def decide(view: View) -> Response:
    asked, form = await approvals.get(*view.asking, view.path["id"]), view.form
    if form.given("edit"):
        return await request(view)
    said: Json = {
        "decision": form.get("decision"),
        "digest": form.required("digest"),
        "reason": form.given("reason"),
    }
    file = None
    if same := form.given("same"):
        said = Decision.model_validate_json(same).model_dump() | {"digest": said["digest"]}
    elif said["decision"] == "approved":
        said |= await asyncio.to_thread(_added, asked, form)
        file = form.files[0][1] if form.files else None
    await approvals.decide(*view.asking, asked.id, Decision.model_validate(said), form.key, file)
    try:
        await view.service.run(view.caller, asked.run)
    except Refusal:
        return view.see("/", done="decide")
    return view.see(f"/runs/{asked.run}", done="decide")


def _fields(asked: Approval) -> list[Field]:
    """Of an answer: one for each of its parts, or one for all of it."""
    if asked.type != "question":
        return []
    schema = asked.subject.get("schema") or {}
    return fields_of(schema) or [Field("answer", "Your answer", schema, True)]


def _added(asked: Approval, form: Form) -> Json:
    match asked.type:
        case "plan":
            return {"plan": plans.changed(form, asked)}
        case "question":
            fields = _fields(asked)
            return {"answer": form.required("answer") if fields[0].id == "answer" else form.values(fields)}
        case "file" if not form.files:
            raise Refusal("invalid_request", "No file was chosen.", "Choose one, or refuse the request.")
        case "effect":
            happened, output = {"yes": True, "no": False}.get(form.get("happened")), form.given("output")
            return {
                "happened": happened,
                "receipt": form.given("receipt"),
                "output": output and _value(output),
            }
    return {}


def _value(text: str) -> object:
    """What a tool prints is JSON, or else text."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return text
