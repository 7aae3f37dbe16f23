"""Asks a model for its next reply: reserved, journalled, and tried again after a passing fault."""

import asyncio
import random
from collections.abc import Callable, Iterator

from runner.agent.admission import admit
from runner.agent.engine import Engine
from runner.core import clock
from runner.models.client import Chat
from runner.models.errors import ModelError
from runner.models.limits import Report
from runner.models.messages import Reply
from runner.run import events
from runner.run.budget import Purse
from runner.run.events import Spend
from runner.run.halts import Failure, Outage
from runner.run.task import Task
from runner.spec.kinds import Agent

PAUSES_SECONDS = (0.5, 1, 2, 4, 8)
LONGEST_PAUSE_SECONDS = 60
# Each is booked at its worst case, so an outage of this sort would soon use the budget up.
MAX_MAYBE_BILLED = 2
LEAST_OUTPUT_TOKENS = 256

IMPATIENT_PAUSES = 2

Chats = Callable[[int, int], Chat]  # by output limit, and the edition of the messages


class ProviderDown(Outage):
    def is_sooner_than(self, other: Outage) -> bool:
        return (self.retry_after or 0) < (other.retry_after or 0)


async def ask(
    purse: Purse, task: Task, chats: Chats, agent: Agent, engine: Engine, most_input: int | None = None
) -> None:
    """`most_input` is for a conversation that is not the task's."""
    most_input = most_input or task.counted_tokens + task.uncounted_bytes
    pauses, maybe_billed = iter(PAUSES_SECONDS[: None if engine.is_patient else IMPATIENT_PAUSES]), 0
    while True:
        release, report = (
            await admit(purse, engine, _choices(purse, task, agent, engine, most_input)),
            Report(),
        )
        try:
            return await _attempt(purse, task, chats, agent, engine, most_input, report)
        except ModelError as error:
            message = str(error)
            if error.fault == "overflow":
                return purse.run.emit(events.Overflowed(), task.id)
            if error.fault == "rejected":
                raise Failure("ModelRejected", message) from error
            maybe_billed += error.maybe_billed
            pause = next(pauses, None) if maybe_billed < MAX_MAYBE_BILLED else None
            if error.fault == "lasting" or pause is None or (error.retry_after or 0) > LONGEST_PAUSE_SECONDS:
                raise ProviderDown("ProviderUnavailable", message, error.retry_after) from error
            pause = pause * random.uniform(0.75, 1.25) if error.retry_after is None else error.retry_after
            report.pause = pause if error.is_rate_limit else 0
        finally:
            release(report)
        await asyncio.sleep(pause)


def _choices(
    purse: Purse, task: Task, agent: Agent, engine: Engine, most_input: int
) -> Iterator[events.ModelRequested]:
    pricing = engine.pricing
    for most_output in _output_limits(task, agent, purse.run.state.ledger.longest_reply):
        most_usd = pricing.worst_case(most_input, most_output, clock.now()) if pricing else None
        yield events.ModelRequested(
            agent.provider, agent.model_name, Spend(most_input + most_output, most_usd)
        )


async def _attempt(
    purse: Purse, task: Task, chats: Chats, agent: Agent, engine: Engine, most_input: int, report: Report
) -> None:
    run, pricing, choices = purse.run, engine.pricing, _choices(purse, task, agent, engine, most_input)
    # A request for more would hold the run up after the outage is over.
    granted = await purse.reserve(task.id, choices, may_ask=not engine.is_fallback)
    report.tokens = granted.reserved.tokens
    most_output = granted.reserved.tokens - most_input
    sent_at, elapsed = clock.now(), clock.stopwatch()
    try:
        reply = await chats(most_output, task.edition).reply(task.messages)
    except Exception as error:
        maybe_billed = not isinstance(error, ModelError) or error.maybe_billed
        report.tokens *= maybe_billed
        run.emit(events.ModelFailed(str(error), maybe_billed), task.id)
        raise
    else:
        if reply.usage:
            report.tokens = reply.usage.input_tokens + reply.usage.output_tokens
        usd = pricing.cost(reply.usage, sent_at) if pricing and reply.usage else None
        saved = pricing.saving(reply.usage, sent_at) if pricing and reply.usage else None
        run.emit(
            events.ModelReplied(reply, usd, pricing.source if pricing else None, elapsed(), saved), task.id
        )
    finally:
        run.call_ended.set()


def _output_limits(task: Task, agent: Agent, longest_reply: int) -> Iterator[int]:
    """The agent's own, and for the end of a budget, lower ones that its replies so far would fit."""
    yield (limit := agent.max_output_tokens)
    was_cut = any(isinstance(each, Reply) and each.stop == "truncated" for each in task.messages[-2:])
    # A thinking budget among the options must stay under the limit.
    if longest_reply and not was_cut and "thinking" not in agent.options:
        while (limit := limit // 2) >= max(2 * longest_reply, LEAST_OUTPUT_TOKENS):
            yield limit
