"""What services post to a gateway: messages for a channel, and a forge's word that something has happened."""

import asyncio
import hmac
from collections.abc import Mapping
from functools import partial

from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.channels import marks
from runner.channels.messages import Incoming
from runner.channels.services import adapter_of
from runner.channels.services.adapter import Adapter, Forged
from runner.mission.secrets import explained, unlock_in
from runner.models.messages import Json
from runner.reconcile.arrivals import FULL, Arrivals
from runner.spec.catalog import Ref
from runner.spec.kinds import Secret
from runner.state.store import Conflict, Transaction

MAX_RACES = 5
AGAIN = "Send it again later, with the same id."


async def adapter_for(service: Service, name: str) -> Adapter:
    snapshot = await service.mirror.recent()
    if Ref("Channel", name) in snapshot.catalog.stalled:
        raise Refusal("unavailable", "This channel's spec is invalid.", AGAIN)
    if not (channel := snapshot.catalog.channels.get(name)):
        raise Refusal("not_found", "There is no such channel.")
    adapter = adapter_of(name, channel)
    await _unlock(service, snapshot, adapter.secrets_to_receive)
    return adapter


async def receive(service: Service, adapter: Adapter, headers: Mapping[str, str], body: bytes) -> Json:
    """Gives the answer, once the remote has all that is to be kept."""
    try:
        received = await adapter.receive(headers, body)
    except Forged as error:
        raise Refusal("unauthenticated", str(error)) from None
    except ValueError as error:
        raise Refusal("invalid_request", str(error)) from None
    if received.messages and adapter.channel.suspend:
        raise Refusal("unavailable", "This channel is suspended.", AGAIN)
    for message in received.messages:
        await _store(service, adapter.name, message)
    return received.answer or {}


async def hear_forge(service: Service, headers: Mapping[str, str], body: bytes) -> bool:
    """Its body is never read: a pass asks the forge itself. Says whether there was a reconciler to wake."""
    snapshot = await service.mirror.recent()
    if not (secret := snapshot.gateway.forge_secret):
        raise Refusal("not_found", "This hook is off.", "Set `gateway.forgeSecret` in Settings.")
    await _unlock(service, snapshot, [secret])
    key = secret.value.strip().encode()
    mac = hmac.digest(key, body, "sha256").hex().encode()
    proofs = {"x-hub-signature-256": b"sha256=" + mac, "x-gitea-signature": mac, "x-gitlab-token": key}
    given = {name: headers.get(name, "").encode("latin-1") for name in proofs}
    if not (key and any(hmac.compare_digest(given[name], proof) for name, proof in proofs.items())):
        raise Refusal("unauthenticated", "No signature matches.", "Give the webhook `gateway.forgeSecret`.")
    if service.reconciler:
        service.reconciler.wake(by_forge=True)
    return bool(service.reconciler)


async def _unlock(service: Service, snapshot: Snapshot, secrets: list[Secret]) -> None:
    """Once for each snapshot, so that a stranger's requests neither decrypt anything nor fill the log."""

    def lacks() -> str:
        if found := explained(unlock_in(secrets, snapshot.observer.site.redactor)):
            service.log(f"error: a hook cannot be checked. {found}")
        return found

    if await asyncio.to_thread(snapshot.keep, ("hook", *map(id, secrets)), lacks):
        raise Refusal("unavailable", "This server lacks the hook's secret.", "Its log says more.")


async def _store(service: Service, channel: str, message: Incoming) -> None:
    # To drop it as chatter takes knowing all that this server has stored.
    snapshot = await (service.mirror.recent() if message.is_addressed else service.mirror.now())
    for race in range(MAX_RACES):
        if not (transaction := await service.preparing.do(partial(_storing, snapshot, channel, message))):
            return None
        if not race:
            sender = "" if message.ignored else message.sender
            service.writes.count(f"/hooks/{channel}/{sender}", snapshot.gateway.limits.writes)
        try:
            await snapshot.observer.store.commit(transaction)
        except Conflict:
            snapshot = await service.mirror.afresh()
        else:
            service.mirror.note_write()
            return service.on_write()
    raise Refusal("unavailable", "Others keep changing the state.", AGAIN)


def _storing(snapshot: Snapshot, channel: str, message: Incoming) -> Transaction | None:
    state = snapshot.world.state
    if earlier := marks.earlier(state, channel, message):
        if earlier != marks.mark_of(message):
            raise Refusal("conflict", "Another message had this id.", "Give each message an id of its own.")
        return None
    arrivals = Arrivals(snapshot.world, channel, snapshot.observer.site.redactor)
    why = arrivals.obstacle(message)
    if arrivals.is_chatter(message):
        return None
    if why == FULL:
        raise Refusal("rate_limited", f"This channel is full: {FULL}.", AGAIN, 600)
    if not why:
        arrivals.keep(message)
    elif arrivals.has_room_for_strangers:
        arrivals.ignore(message, why)
    else:
        return None
    return arrivals.beside(marks.marking(state, channel, message))
