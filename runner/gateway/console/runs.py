"""The list of runs, and one run as it goes on."""

import asyncio
import time
from typing import get_args

from markupsafe import Markup
from pydantic import TypeAdapter, ValidationError
from starlette.responses import Response

from runner.api.controlling import Verb
from runner.api.service import accounts, approvals, files, recounting, runs, steering
from runner.api.service.refusals import Refusal
from runner.api.service.veil import Veil
from runner.core.errors import UsageError
from runner.gateway.console.view import PAGE, View
from runner.history.report import chapter, gantt, patch, transcript
from runner.models.messages import Json
from runner.shapes.runs import Count, Message, Order, Phase, RunSearch

STEPS = 200  # of a transcript's page. The latest begins half full, so that it has room to grow.
TICK_SECONDS = 15  # the timeline of a run at work grows with no event
_COUNT, _VERB = TypeAdapter(Count), TypeAdapter[Verb](Verb)


async def listed(view: View) -> Response:
    given = {name: value.strip() for name, value in view.query.items() if name in RunSearch.model_fields}
    try:
        wanted = RunSearch.model_validate(given)
    except ValidationError as error:
        view.caller.require("read")
        view.refuse(error)
        found = None
    else:
        found = await runs.listed(*view.asking, wanted, wanted.limit, wanted.cursor)
        view.follow(found)
    return await view.page("runs", found=found, phases=get_args(Phase))


async def heading(view: View, *, ticks: bool = False) -> Json:
    """What each of a run's pages shows. It stops here if the browser has that already."""
    snapshot, summary = await view.service.run(view.caller, view.path["run"])
    run = await runs.detail(*view.asking, summary.run)
    asked = await approvals.pending(*view.asking, run.id)
    notes = len(snapshot.world.notes.get(run.id, ()))
    view.follow(run, asked, notes, ticks and run.phase == "Running" and time.time() // TICK_SECONDS)
    return {
        "run": run,
        "asked": asked,
        "is_own": snapshot.may(view.caller, "own", summary),
        "may_add_work": not steering.obstacle_to_more(view.caller, summary),
        "anchor": "run",
        "veiled": lambda html: Markup(Veil.of(snapshot).text(str(html))),
    }


async def overview(view: View) -> Response:
    facts, run = await heading(view, ticks=True), view.path["run"]
    found = await accounts.spans(*view.asking, run)

    def drawn() -> Json:
        linked = {seq for each in transcript.all_steps(found.stored) for seq in each.seqs}
        return {
            "chart": gantt.of(found.run, linked, view.detail),
            "verdicts": chapter.verdicts_of(found.stored),
        }

    try:
        kept = await files.artifacts(*view.asking, run, PAGE, view.query.get("cursor"))
    except (Refusal, UsageError):  # it has no files yet, or no longer
        kept = None
    messages = await recounting.messages(*view.asking, run, len(found.stored.events) + PAGE)
    facts |= {"span": found.run, "state": found.stored.state, "kept": kept, "messages": messages.items}
    return await view.page("run", **facts, **await asyncio.to_thread(drawn))


async def steer(view: View) -> Response:
    run, form = view.path["run"], view.form
    if (verb := form.get("verb")) == "message":
        await steering.message(*view.asking, run, Message(text=form.required("text")), form.key)
    else:
        order = Order(reason=form.given("reason"))
        await steering.order(*view.asking, run, _VERB.validate_python(verb), order, form.key)
    return view.see(f"/runs/{run}", done=verb)


async def steps(view: View) -> Response:
    facts, found = await heading(view), await _steps(view)
    start = int(_COUNT.validate_python(view.query.get("from", str(max(0, len(found) - STEPS // 2)))))
    shown = found[start : start + STEPS]
    tasks = transcript.by_task(shown, view.detail)
    return await view.page(
        "transcript", **facts, tasks=tasks, start=start, end=start + len(shown), total=len(found), size=STEPS
    )


async def step(view: View) -> Response:
    """Where a bar of the timeline leads."""
    seq = int(_COUNT.validate_python(view.path["seq"]))
    at = next((at for at, each in enumerate(await _steps(view)) if seq in each.seqs), 0)
    return view.see(f"/runs/{view.path['run']}/transcript?from={at - at % STEPS}#run/{seq}")


async def diff(view: View) -> Response:
    facts = await heading(view)
    try:
        content = await files.diff(*view.asking, view.path["run"])
    except (Refusal, UsageError) as lack:
        return await view.page("diff", **facts, diff=None, lack=lack)
    return await view.page("diff", **facts, diff=await asyncio.to_thread(patch.of, content.data, view.detail))


async def _steps(view: View) -> list[transcript.Step]:
    stored = await runs.journal(*await view.service.run(view.caller, view.path["run"]))
    return await asyncio.to_thread(list, transcript.all_steps(stored))
