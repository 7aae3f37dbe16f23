"""A run's git panel. Its forms only preview. What is confirmed is that request, with that digest."""

import orjson
from starlette.responses import Response

from runner.api.service import runs, versioning
from runner.api.service.refusals import Refusal
from runner.api.versioning.addressing import is_working
from runner.core.errors import UsageError
from runner.gateway.console.forms import Form
from runner.gateway.console.runs import heading
from runner.gateway.console.view import View
from runner.models.messages import Json
from runner.spec.kinds.git import LOOKS
from runner.versioning import protocol

COMMITS, RECEIPTS = 10, 30
_USAGES = [protocol.usage(name) for name in protocol.REQUESTS if name not in LOOKS]


async def panel(view: View) -> Response:
    facts, run = await heading(view), view.path["run"]
    state = (await runs.journal(*await view.service.run(view.caller, run))).state
    tasks = [id for id, task in state.tasks.items() if is_working(task) and not task.finished]
    task = view.query.get("task") or (tasks[0] if tasks[1:] else None)
    records = (await versioning.receipts(*view.asking, run, len(state.effects) + 1)).items
    facts |= {"tasks": tasks, "task": task, "records": records, "most": view.detail.most(RECEIPTS)}
    action, skip = view.query.get("action", "stage"), _number(view.query.get("skip", "0"))
    wanted = [
        {"operation": "status"},
        {"operation": "hunks", "action": action, "skip": skip},
        {"operation": "log", "limit": COMMITS},
        {"operation": "stash_list"},
    ]
    try:
        status, hunks, log, kept = await versioning.looks(
            *view.asking, run, list(map(orjson.dumps, wanted)), task
        )
    except (Refusal, UsageError) as lack:
        return await view.page("git", **facts, status=None, lack=lack)
    facts |= {"status": status, "hunks": hunks, "commits": log["commits"], "stashes": kept["stashes"]}
    return await view.page("git", **facts, action=action, usages=_USAGES)


async def operate(view: View) -> Response:
    run, form, task = view.path["run"], view.form, view.form.given("task")
    request = form.given("request") or orjson.dumps(_request(form)).decode()
    if digest := form.given("digest"):
        await versioning.execute(*view.asking, run, request.encode(), digest, task, form.key)
        return view.see(f"/runs/{run}/git", task=task, done="git")
    preview = await versioning.preview(*view.asking, run, request.encode(), task)
    shown = {"operation": orjson.loads(request)["operation"], "preview": preview.model_dump()}
    return await view.page("preview", run=run, task=task, request=request, **shown)


def _request(form: Form) -> Json:
    """Buttons share a form, so each operation takes the fields that are its own."""
    operation = form.required("operation")
    takes = zip(form.all("path"), form.all("take"), strict=False)
    fields: Json = {name: form.given(name) for name in ("message", "stash", "recipe", "sequence")}
    fields |= {
        "hunks": form.all("hunks"),
        "generation": _number(form.get("generation")) or None,
        "resolutions": [{"path": path, "take": take} for path, take in takes if take],
    }
    if operation.startswith("hunk_") and not fields["hunks"]:
        raise Refusal("invalid_request", "No hunk is chosen.", "Tick at least one.")
    own = protocol.REQUESTS.get(operation, protocol.Request).model_fields
    return {"operation": operation} | {name: value for name, value in fields.items() if value and name in own}


def _number(text: str) -> int | str:
    """What is no number is left for the protocol to refuse."""
    return int(text) if text.isdecimal() and len(text) < 10 else text
