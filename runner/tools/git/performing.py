"""Carries out an operation as an effect: the intent is pushed, a fresh preview must match, and it is done."""

import asyncio
from collections.abc import Callable
from datetime import datetime

import orjson

from runner.core.clock import stopwatch
from runner.run import effects
from runner.run.budget import Purse
from runner.run.events import EffectIntended, EffectSettled
from runner.spec.kinds.git import GIT, PROTOCOL
from runner.tools.git import recipes
from runner.tools.git.place import Place
from runner.versioning.bench import Json
from runner.versioning.faults import Fault
from runner.versioning.operations import Plan
from runner.versioning.protocol import BisectRun

SECONDS = 60
STALE = "The repository has changed since the preview, so nothing was done. Look at `status`, and ask again."
INTERRUPTED = (
    "The runner stopped during this operation, and will not repeat it. `status` shows how things stand. "
    "Ask again if you still need it."
)


def definition_of(plan: Plan) -> Json:
    """An approval covers it, and so the preview."""
    return {GIT: PROTOCOL, "preview": plan.digest}


async def perform(
    purse: Purse,
    place: Place,
    plan: Plan,
    step: str,
    admit: Callable[[], str | None],
    vet: Callable[[Plan], None] = lambda plan: None,
) -> EffectSettled:
    """`admit` gives the id of the approval. `vet` may refuse a step of a recipe, which no preview showed."""
    request = plan.request

    async def start(intent: EffectIntended, deadline: datetime) -> EffectSettled:
        elapsed = stopwatch()
        try:
            if (fresh := await place.plan(request)).digest != plan.digest:
                raise Fault("stale_preview", STALE)
            if isinstance(request, BisectRun):
                receipt = _receipt(plan, await recipes.run(place, request, intent.id, vet))
            else:
                await place.record(
                    fresh, intent.id, receipt := _receipt(plan, await asyncio.to_thread(fresh.result))
                )
        except Fault as fault:
            return EffectSettled(intent.id, "failed", _receipt(plan, fault.result), None, elapsed())
        return EffectSettled(intent.id, "done", receipt, None, elapsed())

    task, definition = place.task.id if place.task else None, definition_of(plan)
    wish = effects.Wish(
        task, step, GIT, "workspace", request.arguments, definition, SECONDS, lambda _: admit(), start
    )
    return await effects.perform(purse, wish)


def result_of(receipt: EffectSettled) -> Json:
    """It has `error` unless the operation was done."""
    result: Json = (
        Fault("interrupted", INTERRUPTED).result
        if receipt.outcome == "interrupted"
        else orjson.loads(receipt.output)
    )
    return result


def _receipt(plan: Plan, result: Json) -> str:
    about = {"protocol": PROTOCOL, "operation": plan.request.operation, "preview": plan.digest}
    return orjson.dumps(about | result).decode()
