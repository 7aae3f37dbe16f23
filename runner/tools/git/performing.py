"""Carries out an operation as an effect: the intent is pushed, a fresh preview must match, and it is done."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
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
from runner.versioning.protocol import BisectRun, Request

SECONDS = 60
STALE = "The repository has changed since the preview, so nothing was done. Look at `status`, and ask again."
INTERRUPTED = (
    "The runner stopped during this operation, and will not repeat it. `status` shows how things stand. "
    "Ask again if you still need it."
)


@dataclass(frozen=True)
class Proposal:
    """An operation that is worked out, with all that policies and people judge it by."""

    plan: Plan
    preview: Json
    is_unconfined: bool  # it runs a command, and there is no sandbox

    @property
    def arguments(self) -> Json:
        return arguments_of(self.plan.request)

    @property
    def paths(self) -> list[str]:
        return self.plan.paths

    @property
    def command(self) -> str | None:
        return self.plan.outcome.details.get("command")

    @property
    def definition(self) -> Json:
        """An approval covers it, and so the preview."""
        return {GIT: PROTOCOL, "preview": self.plan.digest}


def arguments_of(request: Request) -> Json:
    """With the defaults, or a rule about a value would miss the calls that leave it out."""
    return {name: value for name, value in request.model_dump().items() if value not in (None, [])}


async def propose(place: Place, request: Request) -> Proposal:
    plan = await place.plan(request)
    is_unconfined = isinstance(request, BisectRun) and await place.shell.needs_approval()
    return Proposal(plan, await asyncio.to_thread(plan.preview), is_unconfined)


async def perform(
    purse: Purse,
    place: Place,
    proposal: Proposal,
    step: str,
    admit: Callable[[], str | None],
    vet: Callable[[Plan], None],
    *,
    principal: str | None = None,
    announce: Callable[[], None] = lambda: None,
) -> EffectSettled:
    """`admit` gives the id of the approval. `vet` may refuse a step of a recipe, which no preview showed.

    `announce` comes just before anything changes.
    """
    plan, request = proposal.plan, proposal.plan.request

    async def start(intent: EffectIntended, deadline: datetime) -> EffectSettled:
        elapsed = stopwatch()
        try:
            if (fresh := await place.plan(request)).digest != plan.digest:
                raise Fault("stale_preview", STALE)
            announce()
            if isinstance(request, BisectRun):
                receipt = _receipt(plan, await recipes.run(place, request, intent.id, vet))
            else:
                receipt = _receipt(plan, await asyncio.to_thread(fresh.result))
                await place.record(fresh, intent.id, receipt)
        except Fault as fault:
            return EffectSettled(intent.id, "failed", _receipt(plan, fault.result), None, elapsed())
        return EffectSettled(intent.id, "done", receipt, None, elapsed())

    task = place.task.id if place.task else None
    wish = effects.Wish(
        task=task,
        step=step,
        tool=GIT,
        effect="workspace",
        arguments=proposal.arguments,
        definition=proposal.definition | ({"principal": principal, "task": task} if principal else {}),
        timeout=SECONDS,
        admit=lambda is_repeat: admit(),
        start=start,
        paths=proposal.paths,
    )
    return await effects.perform(purse, wish)


def result_of(receipt: EffectSettled) -> Json:
    """It has `error` unless the operation was done."""
    if receipt.outcome == "interrupted":
        return Fault("interrupted", INTERRUPTED).result
    return dict(orjson.loads(receipt.output))


def _receipt(plan: Plan, result: Json) -> str:
    about = {"protocol": PROTOCOL, "operation": plan.request.operation, "preview": plan.digest}
    return orjson.dumps(about | result).decode()
