"""Empties the outbox beside the runs: claim a batch with a push, send it, and push what came of it."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from runner.channels import batches, courier, layout, log, outbox, settling
from runner.channels.courier import Attempt
from runner.channels.outbox import Claim, Delivery, Files, Standing
from runner.channels.services import adapter_of
from runner.channels.services.adapter import Adapter
from runner.core import clock
from runner.core.errors import RunnerError
from runner.mission import secrets
from runner.reconcile.announcing import wants
from runner.reconcile.world import World
from runner.run.holder import Holder
from runner.spec.catalog import Ref
from runner.spec.kinds import Channel
from runner.state.store import View

SHORT_WAIT_SECONDS = settling.FIRST_BACK_OFF_SECONDS  # which a pass sits out, if the service asks for it


class Sender:
    def __init__(self, holder: Holder, notice: Callable[[str], None], *, retry_now: bool) -> None:
        self.errors: dict[str, RunnerError] = {}
        self._holder, self._store, self._notice = holder, holder.store, notice
        self._retry_now, self._tried = retry_now, set[str]()
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._is_stopping = False

    async def send(self, world: World) -> None:
        """The requests of that world have their pull requests, as far as they will get any."""
        self._world = world
        await asyncio.gather(*map(self._guarded, layout.channels(self._store.view)))

    @property
    def is_busy(self) -> bool:
        return any(lock.locked() for lock in self._locks.values())

    def stop(self) -> None:
        """Sends that are under way end as usual."""
        self._is_stopping = True

    async def _guarded(self, name: str) -> None:
        """One channel's trouble holds up no other, and no run."""
        async with self._locks[name]:
            self.errors.pop(key := f"Channel {name}", None)
            try:
                await self._serve(name)
            except RunnerError as error:
                self.errors[key] = error
            except Exception as error:
                self.errors[key] = RunnerError(f"The channel {name} cannot send ({type(error).__name__}).")

    async def _serve(self, name: str) -> None:
        standing = await asyncio.to_thread(outbox.standing_of, self._store.view, name)
        if standing.claim and not await self._take_over(name, standing.claim):
            return
        world, ref = self._world, Ref("Channel", name)
        channel = None if ref in world.catalog.stalled else world.catalog.channels.get(name)
        # A channel that is newer than these specs is not in their state either.
        if not world.catalog.file_of(ref) and name in world.state.entries(layout.OUTBOX):
            await outbox.change(self._store, f"Channel {name}: deleted", partial(_discarded, name))
        elif channel and not channel.suspend and self._is_due(name, standing):
            await self._drain(name, channel)

    async def _drain(self, name: str, channel: Channel) -> None:
        """What comes meanwhile waits for the next look, so that batches stay few."""
        if not (waiting := await asyncio.to_thread(outbox.paths, self._store.view, name, "pending")):
            return
        adapter = adapter_of(name, channel, self._world.blueprint.wording)
        needed, redactor = adapter.secrets_to_send, self._holder.redactor
        if lacks := await asyncio.to_thread(secrets.unlock_in, needed, redactor):
            left = f"Channel {name}: Its messages are left to a runner that has {', '.join(lacks)}."
            self._notice(f"{left} {secrets.explained(lacks)}")
            return
        try:
            while self._may_go_on(adapter) and await self._send_batch(adapter, waiting):
                pass
        finally:
            await adapter.close()

    def _may_go_on(self, adapter: Adapter) -> bool:
        return not self._is_stopping and self._world.catalog.channels.get(adapter.name) == adapter.channel

    def _is_due(self, name: str, standing: Standing) -> bool:
        if standing.spec != self._spec_of(name):
            return True
        is_forced = self._retry_now and name not in self._tried
        return not standing.is_paused and (is_forced or (standing.retry_at or "") <= clock.later(0))

    def _spec_of(self, name: str) -> str:
        document = self._world.catalog.documents.get(Ref("Channel", name))
        return document.digest if document else ""

    async def _take_over(self, name: str, claim: Claim) -> bool:
        """Ends the claim if its holder is gone. Only on its own machine is it known how far it came."""
        live, record = self._holder.live, _record_of(claim)
        if claim.holder in {self._holder.id, *live.dead()} and live.file(claim.holder, record).exists():
            await self._settle(name, claim, courier.recorded(live.lines(claim.holder, record)))
        elif claim.until <= clock.later(0):
            lost = "its runner was lost, and left no trace of how far it came"
            await self._settle(name, claim, {id: Attempt(id, reason=lost) for id in claim.only_once})
        else:
            return False
        return True

    async def _send_batch(self, adapter: Adapter, waiting: set[str]) -> bool:
        """Says whether another may follow."""
        name, holder, world = adapter.name, self._holder, self._world
        starts_until = clock.later(holder.lease_seconds / 2)
        claim = Claim(holder.id, clock.later(0), clock.later(holder.lease_seconds + adapter.patience))
        batch, spec = batches.Batch(), self._spec_of(name)

        def claimed(view: View) -> Files:
            nonlocal batch
            standing = outbox.standing_of(view, name)
            is_free = not standing.claim and self._is_due(name, standing)
            queue = outbox.at(view, waiting) if is_free else []
            batch = batches.chosen(adapter, queue, partial(self._prepared, world, adapter))
            return batch.files(adapter, standing, claim)

        path = holder.live.file(holder.id, _record_of(claim))
        # It is there before the claim, which may land unseen.
        with path.open("wb") as record:
            has_changed = await outbox.change(self._store, f"Channel {name}: claim", claimed)
            attempts = await courier.carry(
                adapter,
                batch.sending,
                record,
                lambda: self._may_go_on(adapter) and clock.later(0) < starts_until,
            )
        if batch.sending:
            self._tried.add(name)
            await self._settle(name, batch.covered_by(claim, adapter), attempts, spec)
        path.unlink()
        faults = [each for each in attempts.values() if each.blames_channel]
        is_paced = all(0 < (each.retry_after or 0) <= SHORT_WAIT_SECONDS for each in faults)
        if faults and is_paced and any(each.outcome == "sent" for each in attempts.values()):
            await asyncio.sleep(SHORT_WAIT_SECONDS)
            return True
        return has_changed and not faults and bool(attempts or not batch.sending)

    def _prepared(self, world: World, adapter: Adapter, delivery: Delivery) -> Delivery | batches.Verdict:
        message, request = delivery.message, delivery.request
        if delivery.unmatched and not wants(world.catalog, adapter.name, message, delivery.unmatched):
            return batches.Unwanted()
        if not (message.reply_to or adapter.channel.announces):
            return batches.Cancelled("the channel has no recipients")
        if request and not world.state.entry(delivery.path):
            return batches.Later()  # its pull request is opened after the next look
        if (
            request
            and not adapter.is_idempotent
            and (request not in world.requests or request in world.decisions)
        ):
            return batches.Cancelled("its request was decided before it could be sent")
        if delivery.is_fixed:
            return delivery
        data = self._holder.redactor.value(message.data)
        if request and (pull := world.pulls.get(request)):
            data["request"]["url"] = pull.url
        return replace(delivery, message=replace(message, data=data), is_fixed=True, unmatched=[])

    async def _settle(self, name: str, claim: Claim, attempts: dict[str, Attempt], spec: str = "") -> None:
        sent = sum(each.outcome == "sent" for each in attempts.values())
        message = f"Channel {name}: sent {sent} of {len(attempts)}"
        await outbox.change(
            self._store, message, lambda view: settling.settled(view, name, claim, attempts, spec)
        )


def _record_of(claim: Claim) -> str:
    """Its name among the holder's journals, which no run can have."""
    return f"@{claim.id}"


def _discarded(name: str, view: View) -> Files:
    standing = outbox.standing_of(view, name)
    left = [] if standing.claim else outbox.deliveries(view, name)
    if standing.claim or not (left or standing.failures):
        return {}
    why = "the channel was deleted while it was {}".format
    return Standing().files(name) | log.finish([(each, "cancelled", why(each.status)) for each in left])
