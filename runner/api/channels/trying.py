"""Tries a merged Channel from this machine, past the outbox. The state does not change."""

import asyncio
from collections.abc import AsyncIterator

from runner.api.channels import looking
from runner.api.starting import require_valid
from runner.channels import courier, outbox, payloads
from runner.channels.messages import Outgoing
from runner.channels.services import adapter_of
from runner.channels.services.adapter import Adapter
from runner.core import clock
from runner.core.errors import RunnerError, UsageError
from runner.core.ids import nonce
from runner.mission import secrets
from runner.reconcile.polling import PATIENCE_SECONDS
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.shapes.channels import ChannelCheck, ChannelTest
from runner.spec.catalog import Ref
from runner.state import records


def adapter_for(world: World, name: str) -> Adapter:
    looking.require(world, name)
    require_valid(world.catalog, world.catalog.stalled.get(Ref("Channel", name)))
    if not (channel := world.catalog.channels.get(name)) or channel.suspend:
        raise UsageError(f"The channel {name} is deleted or has `suspend`, so it sends nothing.")
    return adapter_of(name, channel, world.blueprint.wording)


async def test(site: Site, adapter: Adapter, principal: str) -> ChannelTest:
    try:
        checks = [each async for each in _checks(site, adapter, principal)]
    finally:
        await adapter.close()
    return ChannelTest(
        checks=[each.model_copy(update={"detail": site.redactor.text(each.detail)}) for each in checks]
    )


async def _checks(site: Site, adapter: Adapter, principal: str) -> AsyncIterator[ChannelCheck]:
    async def lacking(needed: object) -> str:
        return secrets.explained(await asyncio.to_thread(secrets.unlock_in, needed, site.redactor))

    if lack := await lacking(adapter.secrets_to_send):
        yield ChannelCheck(check="send", ok=False, detail=lack)
    elif adapter.channel.announces:
        yield await _send(adapter, principal)
    else:
        yield ChannelCheck(check="send", ok=True, detail="It has no recipients, so nothing was sent.")
    if adapter.channel.is_polled:
        fault = await lacking(adapter.secrets_to_receive) or await _poll_fault(adapter)
        yield ChannelCheck(check="poll", ok=not fault, detail=fault or "Its mailbox can be read.")


async def _send(adapter: Adapter, principal: str) -> ChannelCheck:
    data = records.plain(payloads.Said(text=f"{principal} is testing the channel {adapter.name}."))
    message = Outgoing(id=outbox.message_id(nonce()), type=payloads.TEST, at=clock.later(0), data=data)
    attempt = await courier.send_once(
        adapter, outbox.Delivery(channel=adapter.name, message=message, queued_at=message.at)
    )
    said = {"sent": "was sent", "not_sent": "was not sent"}.get(attempt.outcome, "may not have been sent")
    to, why = ", ".join(looking.recipients(adapter.channel)), f": {attempt.reason}" * bool(attempt.reason)
    # One that is sent has a reason if some recipients were refused.
    return ChannelCheck(
        check="send", ok=attempt.outcome == "sent" and not why, detail=f"A message to {to} {said}{why}."
    )


async def _poll_fault(adapter: Adapter) -> str:
    try:
        await asyncio.wait_for(adapter.poll(None), PATIENCE_SECONDS)
    except RunnerError as error:
        return f"{error.cause} {error.suggestion}".strip()
    except TimeoutError:
        return f"Its server did not answer within {PATIENCE_SECONDS} s."
    return ""
