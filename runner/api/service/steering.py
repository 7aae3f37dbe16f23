"""Orders, messages, signals and inputs for a run."""

import json

from runner.api import controlling
from runner.api.service import approvals, runs
from runner.api.service.acting import Act, accepted
from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal, refusing
from runner.api.service.service import Service
from runner.mission.inputs import STEP
from runner.reconcile.site import Site
from runner.run.summary import Summary
from runner.shapes.approvals import Decision
from runner.shapes.base import Accepted
from runner.shapes.runs import Message, Order, Value
from runner.spec.kinds.mission import MAX_MESSAGE_CHARS


async def order(
    service: Service, caller: Caller, run: str, verb: controlling.Verb, given: Order, key: str | None
) -> Accepted:
    def do(site: Site) -> None:
        controlling.order(site, run, verb, given.reason)

    _, summary = await service.run(caller, run, "submit", "own")
    if verb == "retry" and (refusal := obstacle_to_more(caller, summary)):
        raise refusal
    return accepted(await Act(service, caller, key, verb, given.model_dump(), run).as_command(do))


async def message(service: Service, caller: Caller, run: str, given: Message, key: str | None) -> Accepted:
    def do(site: Site) -> None:
        controlling.message(site, run, given.text)

    _, summary = await service.run(caller, run, "submit", "own")
    if refusal := obstacle_to_more(caller, summary):
        raise refusal
    return accepted(await Act(service, caller, key, "message", given.model_dump(), run).as_command(do))


async def signal(
    service: Service, caller: Caller, run: str, name: str, given: Value, key: str | None
) -> Accepted:
    def do(site: Site) -> None:
        controlling.signal(site, run, name, text)

    await service.run(caller, run, "signal", "own", signal=name)
    text = storable("The signal", given.value)
    return accepted(await Act(service, caller, key, "signal", [name, given.value], run).as_command(do))


async def give_input(
    service: Service, caller: Caller, run: str, name: str, given: Value, key: str | None
) -> Accepted:
    """It answers the run's question for that input, so a Policy on questions applies."""
    stored = await runs.journal(*await service.run(caller, run, "approve", "approve"))
    asked = [each.asked.id for each in stored.state.requests.values() if each.asked.step == STEP + name]
    if not asked:
        advice = "A run asks for those that it lacks once a runner has taken it."
        raise Refusal("conflict", f"{run} has not asked for the input {name!r}.", advice)
    text = storable("The input", given.value)
    answer = given.value if isinstance(given.value, str) else text
    return await approvals.decide(
        service, caller, asked[-1], Decision(decision="approved", answer=answer), key
    )


def obstacle_to_more(caller: Caller, run: Summary) -> Refusal | None:
    """A message or a retry gives a run new rounds, so it is as good as a start."""
    if not (caller.is_admin or caller.names(run.mission, run.team)):
        return Refusal(
            "forbidden", f"Your token does not name {run.mission}, so it can give it no more work."
        )
    if not caller.may_spend_on(run):
        cause = f"No Token's budget counts {run.run}, so to give it more work takes the scope reconcile."
        return Refusal("forbidden", cause, "Submit a run of your own.")
    return None


def storable(what: str, value: object) -> str:
    """As JSON. Python's parser lets more through than a journal can hold."""
    try:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except RecursionError as error:
        raise Refusal("invalid_request", f"{what} is nested too deep.") from error
    if len(text) > MAX_MESSAGE_CHARS:
        raise Refusal("too_large", f"{what} is over {MAX_MESSAGE_CHARS:,} characters.", "Send a material.")
    with refusing("invalid_request"):
        if controlling.json_of(what, text) != value:
            raise Refusal("invalid_request", f"{what} has a number that is too large.", "Send it as text.")
    return text
