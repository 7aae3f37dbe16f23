"""Every write is a signed deed, which lands with it. So one key does one thing once, on any server."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace

from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.ids import digest, nonce
from runner.models.messages import Json
from runner.reconcile.site import Site
from runner.run import deeds
from runner.run.deeds import Deed
from runner.shapes.base import Accepted
from runner.state.store import Conflict, Transaction

MAX_RACES = 5


@dataclass
class Act:
    """What a caller wants done. Check its rights first, since a repeat is answered without more ado."""

    service: Service
    caller: Caller
    key: str | None  # the Idempotency-Key
    name: str
    arguments: object  # in JSON's types; for an upload, its digest
    run: str | None = None
    facts: Json = field(default_factory=dict)
    id: str = ""  # of its deed

    def __post_init__(self) -> None:
        self.id = self.id or digest([self.caller.principal, self.key or nonce()])[-32:]

    async def in_transaction(self, make: Callable[[Snapshot, Deed], Transaction]) -> Deed:
        """It shares a push with all that come meanwhile. `make` may block, and is asked after each race."""

        async def attempt(snapshot: Snapshot, deed: Deed) -> None:
            transaction = await asyncio.to_thread(make, snapshot, deed)
            await snapshot.observer.store.commit(transaction.carrying(_file(deed)))

        return await self._once(attempt)

    async def as_command(self, do: Callable[[Site], Json | None]) -> Deed:
        """For a function of the api that writes the state, in the caller's name. It may give a result."""
        result: list[Json | None] = []

        async def attempt(snapshot: Snapshot, deed: Deed) -> None:
            def work(site: Site) -> None:
                site.user, site.rider = self.caller.principal, _file(deed)
                result.append(do(site))

            await self.service.at_site(work)

        deed = await self._once(attempt)
        return await self._noted(deed, result[0]) if result else deed

    async def outside(self, do: Callable[[Deed], Awaitable[Json]]) -> Json:
        """For what is not in the state. The deed is pushed first, so it is done at most once."""
        mine: list[Deed] = []

        def claim(snapshot: Snapshot, deed: Deed) -> Transaction:
            mine.append(deed)
            return Transaction(f"{self.caller.principal}: {self.name}", {}, {})

        deed = await self.in_transaction(claim)
        return result_of(await self._noted(deed, await do(deed)) if deed in mine else deed)

    async def _once(self, attempt: Callable[[Snapshot, Deed], Awaitable[None]]) -> Deed:
        mirror, deed_id = self.service.mirror, self.id
        snapshot, failure = await mirror.recent(), None
        for _ in range(MAX_RACES):
            signing_key = self.service.key(snapshot)
            if earlier := (self.key or failure) and await self._earlier(snapshot, deed_id):
                return earlier
            if isinstance(failure, RunnerError):
                raise failure
            caller, revision = self.caller, snapshot.world.specs.commit
            made = (clock.later(0), nonce(), self._digest, self.run, self.facts)
            deed = Deed(deed_id, self.name, caller.principal, caller.token, revision, *made).signed(
                signing_key
            )
            try:
                await attempt(snapshot, deed)
            except (Conflict, RunnerError) as error:
                # A repeat that another server took first fails in the same ways.
                snapshot, failure = await mirror.afresh(), error
            else:
                mirror.note_write()
                self.service.on_write()
                return deed
        raise Refusal("unavailable", "Others keep changing the state.", "Try again.")

    async def _earlier(self, snapshot: Snapshot, deed_id: str) -> Deed | None:
        state, path = snapshot.world.state, deeds.path_of(deed_id)
        content = (await asyncio.to_thread(state.read, [path])).get(path)
        if (deed := content and Deed.decode(content)) and deed.digest == self._digest:
            return deed
        if content:
            cause = "This Idempotency-Key was used for another request."
            raise Refusal("idempotency_conflict", cause, "Send the same arguments, or a new key.")
        return None

    async def _noted(self, deed: Deed, result: Json | None) -> Deed:
        """Only a caller with a key can ask for the result again."""
        noted = replace(deed, result=result)
        if self.key and result is not None:
            store, path = self.service.mirror.latest.observer.store, deeds.path_of(deed.id)
            await self.service.mirror.afresh()
            expected = {path: store.view.tree.oid(path)}
            await store.commit(Transaction(f"The result of {self.name}", expected, _file(noted)))
            self.service.mirror.note_write()
        return noted

    @property
    def _digest(self) -> str:
        return digest([self.name, self.run, self.arguments])


def accepted(deed: Deed) -> Accepted:
    return Accepted(deed=deed.id, at=deed.at, run=deed.run)


def result_of(deed: Deed) -> Json:
    if deed.result is None:
        cause = "A request with this Idempotency-Key has begun, and its result is not recorded."
        raise Refusal("in_progress", cause, "Ask again. If that lasts, look whether it took effect.")
    return deed.result


def _file(deed: Deed) -> Mapping[str, bytes]:
    return {deeds.path_of(deed.id): deed.encode()}
