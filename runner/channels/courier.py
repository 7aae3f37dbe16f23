"""Sends a claimed batch. Each attempt is on local disk before it starts, and again when it ends."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import BinaryIO, Literal

import orjson

from runner.channels.log import MAX_REASON_CHARS
from runner.channels.outbox import Delivery
from runner.channels.services.adapter import Adapter, MaybeSent, NotSent
from runner.core.secrets import without
from runner.core.text import one_line
from runner.spec.kinds.secret import secrets_in


@dataclass(frozen=True)
class Attempt:
    id: str
    outcome: Literal["started", "sent", "not_sent", "unknown"] = "started"
    reason: str = "the runner ended during the send"
    sent_as: str = ""  # the service's id for it
    is_cut: bool = False
    is_final: bool = False
    is_gone: bool = False
    retry_after: float | None = None

    @property
    def blames_channel(self) -> bool:
        return self.outcome in ("not_sent", "unknown") and not self.is_final


def recorded(lines: Iterable[bytes]) -> dict[str, Attempt]:
    """The latest word on each delivery, from what `carry` wrote."""
    return {attempt.id: attempt for attempt in (Attempt(**orjson.loads(line)) for line in lines)}


def in_lanes(deliveries: Iterable[Delivery]) -> list[list[Delivery]]:
    """One for each run, in order. Those that failed come last, so a bad message blocks no other run."""
    lanes: dict[str, list[Delivery]] = {}
    for delivery in sorted(deliveries, key=lambda each: (each.seq, each.queued_at)):
        lanes.setdefault(delivery.message.run or delivery.id, []).append(delivery)
    return sorted(lanes.values(), key=lambda lane: (lane[0].attempts, lane[0].queued_at))


def cuts(adapter: Adapter, delivery: Delivery) -> bool:
    """Whether it asks a request and does not show all of it. The send reports a fault of the wording."""
    with suppress(Exception):
        message = delivery.message
        return bool(delivery.request) and (message.data["request"]["is_cut"] or adapter.cuts(message))
    return True


async def carry(
    adapter: Adapter, batch: Iterable[Delivery], record: BinaryIO, may_start: Callable[[], bool]
) -> dict[str, Attempt]:
    """After a failure of the channel, nothing more is started."""
    attempts: dict[str, Attempt] = {}
    lanes, is_failing = iter(in_lanes(batch)), False

    def note(attempt: Attempt) -> None:
        record.write(orjson.dumps(attempt, option=orjson.OPT_APPEND_NEWLINE))
        record.flush()
        attempts[attempt.id] = attempt

    async def work() -> None:
        nonlocal is_failing
        for delivery in (each for lane in lanes for each in lane):
            if is_failing or not may_start():
                return
            note(Attempt(delivery.id))
            note(attempt := await send_once(adapter, delivery))
            is_failing |= attempt.blames_channel

    async with asyncio.TaskGroup() as workers:
        for _ in range(adapter.at_once):
            workers.create_task(work())
    return attempts


async def send_once(adapter: Adapter, delivery: Delivery) -> Attempt:
    id = delivery.id
    try:
        async with asyncio.timeout(adapter.patience):
            sent = await adapter.send(delivery.message)
        attempt = Attempt(id, "sent", sent.note, sent.id, cuts(adapter, delivery))
    except NotSent as fault:
        attempt = Attempt(id, "not_sent", str(fault), retry_after=fault.retry_after)
        attempt = replace(attempt, is_final=fault.is_final, is_gone=fault.is_gone)
    except MaybeSent as fault:
        attempt = Attempt(id, "unknown", str(fault), retry_after=fault.retry_after)
    except TimeoutError:
        attempt = Attempt(id, "unknown", f"it did not answer within {adapter.patience:g} s")
    except Exception as fault:
        attempt = Attempt(id, "unknown", f"the send broke off ({type(fault).__name__})")
    if not attempt.reason:
        return attempt
    said = without((secret.value for secret in secrets_in(adapter.channel)), attempt.reason)
    return replace(attempt, reason=one_line(said, MAX_REASON_CHARS))
