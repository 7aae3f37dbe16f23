"""What a person can do about deliveries that are stuck. Each is one transaction, safe beside any sender."""

from collections.abc import Collection
from dataclasses import replace

from runner.channels import log, outbox
from runner.channels.outbox import Delivery, Files, Standing
from runner.core import clock
from runner.core.errors import RunnerError, UsageError
from runner.state.store import Store, View


async def retry(store: Store, channel: str, ids: Collection[str] = ()) -> list[Delivery]:
    """Queues these again, or all that failed, and ends the back-off. An uncertain one must be named."""
    chosen: list[Delivery] = []

    def decide(view: View) -> Files:
        chosen[:] = _named(view, channel, ids) if ids else outbox.deliveries(view, channel, "failed")
        standing, files = outbox.standing_of(view, channel), Files()
        for each in (each for each in chosen if each.status != "pending"):
            again = replace(each, status="pending", queued_at=clock.later(0), failing_since=None)
            files |= {each.path: None, **again.files()}
        return files | (Standing(claim=standing.claim).files(channel) if standing.retry_at else {})

    await outbox.change(store, f"Channel {channel}: retry", decide)
    return chosen


async def resume(store: Store, channel: str) -> bool:
    """Ends a pause or a back-off. Says whether there was one."""

    def decide(view: View) -> Files:
        standing = outbox.standing_of(view, channel)
        return Standing(claim=standing.claim).files(channel) if standing.failures else {}

    return await outbox.change(store, f"Channel {channel}: resume", decide)


async def resolve(
    store: Store, channel: str, ids: Collection[str], status: log.End, reason: str, principal: str
) -> None:
    """Ends these without sending them."""

    def decide(view: View) -> Files:
        chosen, standing = _named(view, channel, ids), outbox.standing_of(view, channel)
        if standing.claim and any(each.status == "pending" for each in chosen):
            advice = (
                f"Try again in a moment. If it died, the first pass after {standing.claim.until} ends that."
            )
            raise RunnerError(f"A runner is sending for the channel {channel}.", advice)
        # With the standing as it is, so that a claim that lands first is seen.
        return standing.files(channel) | log.finish([(each, status, reason) for each in chosen], principal)

    await outbox.change(store, f"Channel {channel}: resolve as {status}", decide)


def _named(view: View, channel: str, ids: Collection[str]) -> list[Delivery]:
    found = outbox.find(view, channel, ids)
    for id in sorted(set(ids) - {each.id for each in found}):
        raise UsageError(
            f"The channel {channel} has no unfinished delivery {id!r}.", "It may have been sent."
        )
    return found
