"""Tools that tell how runs stand, and what came of them."""

from typing import Any

from pydantic import Field, ValidationError

from runner.api.service import runs
from runner.api.service.refusals import Refusal
from runner.core.text import one_line
from runner.gateway.assisting import is_for, open_requests
from runner.gateway.mcp import deciding
from runner.gateway.mcp.deciding import Request
from runner.gateway.mcp.tool import MOST_CHARS, Call, Cursor, Quoting, RunId, bounded, fitted, more, tool
from runner.shapes.approvals import Approval
from runner.shapes.base import Given, Id, Page, Shape
from runner.shapes.runs import Phase, Run, RunDetail, RunSearch

MOST_STEPS, MOST_PATHS = 30, 50


class OneRun(Given):
    run: RunId


class Row(Shape):
    run: str
    mission: str
    phase: Phase
    reason: str
    message: str | None = None
    owner: str | None = None
    started_at: str
    finished_at: str | None = None
    cost_usd: float | None = Field(default=None, description="Left out if a model has no price.")


def _row(run: Run) -> dict[str, Any]:
    plain = {name: getattr(run, name) for name in Row.model_fields.keys() - {"run", "message"}}
    return plain | {"run": run.id, "message": bounded(run.message, 1000) or None}


class Step(Shape):
    round: int
    subtask: str
    agent: str | None = None
    outcome: str | None = None
    goal: str


class Status(Row, Quoting):
    requests: list[Request] | None = Field(default=None, description="What waits for a person.")


class Inspected(Status):
    goal: str
    inputs: Any = None
    steps: list[Step] = Field(description="The latest.")


def status(call: Call, run: RunDetail, asked: list[Approval]) -> dict[str, Any]:
    requests: list[Request] = []
    advice, room = [], MOST_CHARS
    for each in sorted(asked, key=lambda each: not is_for(call.caller, each)):
        request = deciding.shown(each)
        if (room := room - len(request.model_dump_json())) < 0 and requests:
            advice.append(f"Only {len(requests)} of {len(asked)} requests are shown; list_requests has all.")
            break
        requests.append(request)
        advice.append(deciding.advice(call, each))
    said = " ".join(["It needs a person.", *advice]) if asked else _advice(call, run)
    return _row(run) | {"next": said, "requests": requests or None}


def _advice(call: Call, run: RunDetail) -> str:
    if run.finished_at:
        return "It has ended. Call get_result."
    if run.phase == "Suspended":
        return "It is suspended. Tell the user, who can go on with `runner resume`."
    if any(each.type == "signal" for each in run.waits):
        return "It waits for a signal from outside, which `runner signal` sends. Tell the user."
    if run.phase == "Pending" or (run.phase == "Waiting" and run.waits_for):
        idle = "" if call.service.reconciler else " If that lasts, tell the user to run `runner reconcile`."
        return f"It waits for a runner to take it up. Call wait_for_run.{idle}"
    if run.phase == "Waiting":
        return "It tries again by itself. Call wait_for_run, and if this lasts, tell the user its `message`."
    return "It has not ended, and needs nothing from you. Call wait_for_run."


@tool("Inspect a run", "read")
async def get_run(call: Call, given: OneRun) -> Inspected:
    """How a run stands now: phase, goal, cost, steps, and the requests that wait for a person. Do not poll
    this: wait_for_run waits for a change.
    """
    run = await runs.detail(call.service, call.caller, given.run)
    asked = await open_requests(call.service, call.caller, run)
    steps = [Step(**dict(each) | {"goal": one_line(each.goal, 200)}) for each in run.steps[-MOST_STEPS:]]
    own = {"goal": bounded(run.goal, 2000), "inputs": bounded(run.inputs, 2000) or None, "steps": steps}
    return Inspected(**status(call, run, asked) | own)


class Delivered(Row, Quoting):
    answer: str | None = Field(default=None, description="The agents' last words.")
    output: Any = Field(default=None, description="By the mission's output schema.")
    branch: str | None = Field(default=None, description="Of the repository, with the changes.")
    pull_request: str | None = None
    files: list[str] | None = Field(default=None, description="The paths that changed.")
    artifacts: list[str] | None = None


@tool("Fetch a run's result", "read")
async def get_result(call: Call, given: OneRun) -> Delivered:
    """What came of a run that has ended: the agents' answer, its structured output, the branch or pull
    request with its changes, and the paths of changed files and artifacts, which `read` opens.
    """
    run = await runs.detail(call.service, call.caller, given.run)
    if not run.finished_at:
        raise Refusal("conflict", f"{run.id} has not ended: it is {run.phase}.", "Call wait_for_run.")
    whole = {"answer": run.answer or None, "output": run.output}
    whole |= {"files": run.files or None, "artifacts": run.artifacts or None}
    shown = {name: bounded(whole[name], MOST_CHARS // 2) for name in ("answer", "output")}
    for name in ("files", "artifacts"):
        shown[name] = whole[name] and [bounded(each, 200) for each in whole[name][:MOST_PATHS]]
    uri = f"runner://runs/{run.id}"
    advice = {
        "It succeeded.": run.phase == "Succeeded",
        "No check proved that, so it is the agents' word.": run.reason == "Unchecked",
        "But not every call with an outside effect was done: see `message`.": run.reason == "EffectNotDone",
        f"It did not succeed: see `message`, and `read` {uri}/log.": run.phase != "Succeeded",
        f"For the changes, `read` {uri}/diff or {uri}/files/PATH.": run.files,
        f"For an artifact, `read` {uri}/artifacts/PATH.": run.artifacts,
        f"Parts are cut short; `read` {uri} for all.": shown != whole,
    }
    return Delivered(
        next=" ".join(text for text, holds in advice.items() if holds),
        branch=run.branch,
        pull_request=run.pull_request,
        **_row(run) | shown,
    )


class Search(Given):
    phase: Phase | None = None
    mission: Id | None = None
    team: Id | None = None
    limit: int = Field(default=20, ge=1, le=50, description="20 if left out.")
    cursor: Cursor = None


class Rows(Quoting):
    items: list[Row]
    cursor: str | None = None


async def searched(call: Call, **fields: Any) -> Page[Run]:
    try:
        wanted = RunSearch(**fields)
    except ValidationError:
        raise Refusal("invalid_request", "That is no cursor of this list.", "Leave it out.") from None
    return await runs.listed(call.service, call.caller, wanted, wanted.limit, wanted.cursor)


@tool("List runs", "read")
async def list_runs(call: Call, given: Search) -> Rows:
    """List the runs that you may see, newest first. For counts, sums and other filters, use query."""

    async def fetch(limit: int) -> Rows:
        page = await searched(call, **dict(given) | {"limit": limit})
        advice = "get_run tells more of one." if page.items else "No run that you may see fits."
        rows = [Row(**_row(each)) for each in page.items]
        return Rows(next=advice + more(page.next), items=rows, cursor=page.next)

    return await fitted(fetch, given.limit)
