"""What the attempts of a claim make of the outbox."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from runner.channels import log, outbox, threads
from runner.channels.courier import Attempt
from runner.channels.outbox import Claim, Delivery, Files, Standing
from runner.core import clock
from runner.state.store import View

FIRST_BACK_OFF_SECONDS, LONGEST_BACK_OFF_SECONDS = 5, 900
LONGEST_RETRY_AFTER_SECONDS = 86400
GIVE_UP_SECONDS = 3 * 86400


def settled(view: View, channel: str, claim: Claim, attempts: Mapping[str, Attempt], spec: str) -> Files:
    """Of a claim that another has ended since, only what was sent still counts."""
    before = outbox.standing_of(view, channel)
    is_held = before.claim == claim
    standing = _standing(replace(before, claim=None), attempts.values(), spec)
    files = standing.files(channel) if is_held else {}
    if is_held and _is_overdue(standing.failing_since):
        # They all waited for the channel, though only the first few were tried.
        for each in outbox.deliveries(view, channel, "pending"):
            if _is_overdue(each.queued_at) and each.id not in attempts:
                files |= _moved(each, replace(each, status="failed", reason=standing.reason))
    ends: list[tuple[Delivery, log.End, str]] = []
    for delivery in outbox.find(view, channel, {*attempts, *claim.only_once}):
        attempt, message = attempts.get(delivery.id), delivery.message
        is_once = delivery.id in claim.only_once
        if attempt and attempt.outcome == "sent":
            ends.append((replace(delivery, attempts=delivery.attempts + 1), "sent", attempt.reason))
            if message.run and attempt.sent_as:
                thread = threads.Thread(message.run, delivery.request, attempt.is_cut, claim.at)
                files |= threads.files_of(channel, attempt.sent_as, thread)
        elif is_held:
            if attempt:
                files |= _moved(delivery, _unsent(delivery, attempt, standing, is_once=is_once))
            if delivery.request and message.reply_to and (not attempt or attempt.outcome == "not_sent"):
                files[threads.path_of(channel, threads.asking(delivery.request))] = None
    return files | log.finish(ends)


def _unsent(delivery: Delivery, attempt: Attempt, standing: Standing, *, is_once: bool) -> Delivery:
    since = delivery.failing_since or max(standing.failing_since or clock.later(0), delivery.queued_at)
    tried = replace(delivery, attempts=delivery.attempts + 1, failing_since=since, reason=attempt.reason)
    if is_once and attempt.outcome != "not_sent":
        return replace(tried, status="uncertain")
    return replace(tried, status="failed") if attempt.is_final or _is_overdue(since) else tried


def _standing(before: Standing, attempts: Collection[Attempt], spec: str) -> Standing:
    if any(each.outcome == "sent" or each.is_final for each in attempts):
        before = Standing()
    if not (faults := [each for each in attempts if each.blames_channel]):
        return before
    before = before if before.spec == spec else Standing()
    asked = min(max(each.retry_after or 0 for each in faults), LONGEST_RETRY_AFTER_SECONDS)
    back_off = min(FIRST_BACK_OFF_SECONDS * 2**before.failures, LONGEST_BACK_OFF_SECONDS)
    worst = max(faults, key=lambda each: each.is_gone)
    return Standing(
        failures=before.failures + 1,
        failing_since=before.failing_since or clock.later(0),
        retry_at=None if worst.is_gone else clock.later(max(back_off, asked)),
        is_paused=worst.is_gone,
        reason=worst.reason,
        spec=spec,
    )


def _is_overdue(since: str | None) -> bool:
    return bool(since) and clock.later(GIVE_UP_SECONDS, since) <= clock.later(0)


def _moved(before: Delivery, after: Delivery) -> Files:
    return {before.path: None, **after.files()}
