"""Tools that start and steer runs."""

from typing import Any

from pydantic import Field

from runner.api.service import missions, steering, submitting
from runner.gateway.mcp.tool import Call, Cursor, Result, RunId, Write, bounded, fitted, more, tool
from runner.shapes.base import Given, Id, Shape
from runner.shapes.runs import Message, Order, Startable, Submission, Text, TextMaterial


class Paged(Given):
    cursor: Cursor = None


class Offer(Shape):
    mission: str | None = None
    team: str | None = None
    goal: str | None = None
    done_when: str | None = None
    input_schema: Any = None
    example: Any = Field(default=None, description="Arguments for submit_run.")
    obstacle: str | None = Field(default=None, description="Why it cannot start now.")


class Offers(Result):
    items: list[Offer]
    cursor: str | None = None


@tool("List what can be started", "submit")
async def list_missions(call: Call, given: Paged) -> Offers:
    """List what you may start with submit_run: missions, which have a fixed goal and may take inputs, and
    teams, which take a goal from you. Starts nothing.
    """

    async def fetch(limit: int) -> Offers:
        page = await missions.listed(call.service, call.caller, limit, given.cursor)
        advice = (
            "Start one with submit_run." if page.items else "Your token may start nothing. Tell the user."
        )
        return Offers(next=advice + more(page.next), items=list(map(_offer, page.items)), cursor=page.next)

    return await fitted(fetch, 50)


def _offer(each: Startable) -> Offer:
    return Offer(
        **{each.kind: each.name},
        goal=bounded(each.goal, 1000),
        done_when=bounded(each.done_when, 500) or None,
        input_schema=bounded(each.input_schema),
        example=bounded(next(iter(each.examples), None), 2000),
        obstacle=each.obstacle,
    )


class Start(Write):
    mission: Id | None = Field(default=None, description="A mission from list_missions.")
    team: Id | None = Field(default=None, description="In place of `mission`: a team from list_missions.")
    goal: Text | None = Field(
        default=None, description="Only with `team`: all it needs to know. It cannot see this conversation."
    )
    inputs: dict[str, Any] = Field(
        default={}, description="By the mission's input_schema. The run asks for required ones that you omit."
    )
    materials: list[TextMaterial] = Field(default=[], description="Text files for the agents to work from.")


class Started(Result):
    run: str
    runs: list[str] | None = Field(default=None, description="All of them, if the mission starts several.")


@tool("Start a run", "submit", "adds")
async def submit_run(call: Call, given: Start) -> Started:
    """Start a run: give either `mission`, or `team` and `goal`. It spends money, up to the mission's budget,
    and each call starts another run unless it repeats an idempotency_key. Returns the run's id at once;
    follow it with wait_for_run.
    """
    wanted = Submission(**given.model_dump(exclude={"idempotency_key"}))
    first, *others = runs = (
        await submitting.submit(call.service, call.caller, wanted, given.idempotency_key)
    ).runs
    advice = f"Call wait_for_run with {'each of `runs`' if others else 'this run'}."
    return Started(next=advice, run=first, runs=runs if others else None)


class Recorded(Result):
    run: str | None


class Said(Write):
    run: RunId
    text: Text = Field(description="What the agents are to know or do.")


@tool("Send a message to a run", "submit", "adds")
async def send_message(call: Call, given: Said) -> Recorded:
    """Tell a run's agents something, such as a correction. They read it at their next step. A run that has
    succeeded or failed is reopened and spends more, and a plan that waits is made anew. This settles no
    request: use answer_question or decide_request.
    """
    await steering.message(
        call.service, call.caller, given.run, Message(text=given.text), given.idempotency_key
    )
    return Recorded(next="It is sent. Call wait_for_run to see what the agents do with it.", run=given.run)


class Stop(Order, Write):
    run: RunId


@tool("Cancel a run", "submit", "changes")
async def cancel_run(call: Call, given: Stop) -> Recorded:
    """Stop a run that has not ended. Its requests are withdrawn and it delivers nothing. What it has already
    spent or done outside is not undone.
    """
    order = Order(reason=given.reason)
    await steering.order(call.service, call.caller, given.run, "cancel", order, given.idempotency_key)
    return Recorded(
        next="The order is recorded. wait_for_run returns once the run has stopped.", run=given.run
    )
