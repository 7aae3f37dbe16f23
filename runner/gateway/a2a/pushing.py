"""Sends push notifications. Each attempt is claimed in the state first, so one server makes it."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

import httpx2
from a2a.compat.v0_3.conversions import to_compat_task
from a2a.types import StreamResponse, Task
from google.protobuf.json_format import MessageToDict

from runner.api.service import hooks
from runner.api.service.hooks import Hook, Stored
from runner.api.service.mirror import FRESH_SECONDS
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.core import clock
from runner.core.ids import nonce
from runner.gateway.a2a.tasks import Seen
from runner.run import revocations
from runner.state.store import Conflict, Transaction
from runner.tools.web import wire

PAUSES = (1, 10, 60, 600)  # seconds, between the attempts
SEND_SECONDS = 15
CLAIM_SECONDS = 120  # after which its server is taken for dead
IDLE_SECONDS = 60  # between looks for what another server has stored
FAULT_SECONDS = 30
KEPT_SECONDS = 86400  # past its run's end, for one that this server cannot send
AT_ONCE = 20


class Pusher:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._busy: dict[str, asyncio.Task[None]] = {}
        self._judged: dict[str, Snapshot] = {}  # in which each had nothing to send
        self._room = asyncio.Semaphore(AT_ONCE)

    async def keep_pushing(self) -> None:
        mirror, looked_at = self._service.mirror, time.monotonic()
        while True:
            try:
                if time.monotonic() - looked_at > IDLE_SECONDS:
                    looked_at = time.monotonic()
                    await mirror.now()
                if await self._begin(snapshot := mirror.latest):
                    await mirror.after(snapshot, FRESH_SECONDS)
                else:
                    await asyncio.sleep(FRESH_SECONDS)
            except Exception as error:
                self._service.refusal_of("push", error)
                await asyncio.sleep(FRESH_SECONDS)

    async def _begin(self, snapshot: Snapshot) -> bool:
        """Whether there is any hook."""
        if self._service.why_read_only(snapshot):
            return False
        found = await asyncio.to_thread(snapshot.keep, "hooks", lambda: hooks.read(snapshot))
        self._busy = {path: task for path, task in self._busy.items() if not task.done()}
        self._judged = {path: then for path, then in self._judged.items() if then is snapshot}
        for path in found.keys() - self._busy.keys():
            if path not in self._judged or found[path].is_due:
                self._busy[path] = asyncio.create_task(self._tend(snapshot, path, found[path]))
        return bool(found)

    async def _tend(self, snapshot: Snapshot, path: str, stored: Stored) -> None:
        self._judged[path] = snapshot
        try:
            with suppress(Conflict):  # another server has it, or its owner has changed it
                async with self._room:
                    await self._attempt(snapshot, path, stored)
        except Exception as error:
            self._service.refusal_of("push", error)
            await asyncio.sleep(FAULT_SECONDS)
            self._judged.pop(path, None)

    async def _attempt(self, snapshot: Snapshot, path: str, stored: Stored) -> None:
        hook = hooks.opened(self._service, snapshot, path, stored)
        if not (hook and (seen := await self._seen(snapshot, hook))):
            if await self._is_abandoned(snapshot, stored, hook):
                await self._write(snapshot, path, stored, None)
            return
        if not seen.news or (seen.news == stored.news and not stored.is_due):
            return
        made = stored.attempts if seen.news == stored.news else 0
        claimed = Stored(stored.run, stored.sealed, seen.news, made + 1, clock.later(CLAIM_SECONDS), nonce())
        await self._write(snapshot, path, stored, claimed, revocations.path_of(hook.token_hash))
        fault = "its server stopped" if made > len(PAUSES) else await _send(snapshot, hook, seen.task())
        if fault and made < len(PAUSES):
            await self._write(snapshot, path, claimed, replace(claimed, due=clock.later(PAUSES[made])))
            return
        if fault:
            self._service.log(f"A push notification of {hook.run} is given up: {fault}.")
        await self._write(
            snapshot, path, claimed, None if seen.run.finished_at else replace(claimed, due=None)
        )

    async def _seen(self, snapshot: Snapshot, hook: Hook) -> Seen | None:
        """With the rights that its token has now."""
        try:
            return await Seen.of(self._service, snapshot.holder_of(hook.token_hash), hook.run)
        except Refusal as refusal:
            if refusal.code == "unavailable":
                raise
            return None

    async def _is_abandoned(self, snapshot: Snapshot, stored: Stored, hook: Hook | None) -> bool:
        """Until then a Token may be corrected, or a server with the other key may send it."""
        if hook:
            state = snapshot.world.state
            if await asyncio.to_thread(revocations.is_revoked, state, hook.token_hash):
                return True
        run = await self._service.index.summary(self._service.mirror, snapshot, stored.run)
        return not run or bool(run.finished_at and run.finished_at < clock.later(-KEPT_SECONDS))

    async def _write(
        self, snapshot: Snapshot, path: str, old: Stored, new: Stored | None, *absent: str
    ) -> None:
        store = snapshot.observer.store
        expected = {path: store.link.repository.blob_id(old.encode())}
        change = Transaction(f"Notify of {old.run}", expected, {path: new.encode() if new else None})
        await store.commit(change.carrying(dict.fromkeys(absent)))
        self._service.mirror.note_write()


async def _send(snapshot: Snapshot, hook: Hook, task: Task) -> str | None:
    """Why it did not arrive. That quotes nothing, since a receiver may repeat a secret."""
    if hook.is_legacy:
        body = to_compat_task(task).model_dump(mode="json", by_alias=True, exclude_none=True)
    else:
        body = MessageToDict(StreamResponse(task=task))
    headers = wire.HEADERS | ({"X-A2A-Notification-Token": hook.token} if hook.token else {})
    headers |= {"Authorization": f"{hook.scheme} {hook.credentials}"} if hook.scheme else {}
    try:
        async with asyncio.timeout(SEND_SECONDS):
            request = httpx2.Request("POST", hook.url, headers=headers, json=body)
            answer = await wire.exchange(request, await hooks.destinations(snapshot, hook.url))
    except Refusal:
        return "its host is not allowed"
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError):
        return "its host gave no usable answer"
    return None if answer.is_success else f"its host answered {answer.status_code}"
