"""Asks a model for its next reply: reserved, journalled, and tried again after a passing fault."""

import asyncio
import random

from runner.core import clock
from runner.models.client import Chat, Target
from runner.models.errors import ModelError
from runner.models.pricing import Pricing
from runner.run import events
from runner.run.budget import Purse
from runner.run.events import Spend
from runner.run.halts import Failure, Outage
from runner.run.task import Task

PAUSES_SECONDS = (0.5, 1, 2, 4, 8)
LONGEST_PAUSE_SECONDS = 60
# Each is booked at its worst case, so an outage of this sort would soon use the budget up.
MAX_MAYBE_BILLED = 2


async def ask(purse: Purse, task: Task, chat: Chat, target: Target, pricing: Pricing | None) -> None:
    pauses, maybe_billed = iter(PAUSES_SECONDS), 0
    while True:
        try:
            return await _attempt(purse, task, chat, target, pricing)
        except ModelError as error:
            message = str(error)
            if error.fault == "overflow":
                return purse.run.emit(events.TaskFinished("ContextFull", message), task.id)
            if error.fault == "rejected":
                raise Failure("ModelRejected", message) from error
            maybe_billed += error.maybe_billed
            pause = next(pauses, None) if maybe_billed < MAX_MAYBE_BILLED else None
            if error.fault == "lasting" or pause is None or (error.retry_after or 0) > LONGEST_PAUSE_SECONDS:
                raise Outage("ProviderUnavailable", message, error.retry_after) from error
            await asyncio.sleep(
                pause * random.uniform(0.75, 1.25) if error.retry_after is None else error.retry_after
            )


async def _attempt(purse: Purse, task: Task, chat: Chat, target: Target, pricing: Pricing | None) -> None:
    run, agent = purse.run, target.agent
    most_input, most_output = task.counted_tokens + task.uncounted_bytes, agent.max_output_tokens
    most_usd = pricing.worst_case(most_input, most_output, clock.now()) if pricing else None
    request = events.ModelRequested(
        agent.provider, agent.model_name, Spend(most_input + most_output, most_usd)
    )
    await purse.reserve(task.id, request)
    sent_at, elapsed = clock.now(), clock.stopwatch()
    try:
        reply = await chat.reply(task.messages)
    except ModelError as error:
        run.emit(events.ModelFailed(str(error), error.maybe_billed), task.id)
        raise
    else:
        usd = pricing.cost(reply.usage, sent_at) if pricing and reply.usage else None
        run.emit(events.ModelReplied(reply, usd, pricing.source if pricing else None, elapsed()), task.id)
    finally:
        run.call_ended.set()
