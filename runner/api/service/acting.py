"""Every write is a signed deed, which lands with it. So one key does one thing once, on any server."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace

import orjson

from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.ids import digest, nonce
from runner.models.messages import Json
from runner.reconcile.site import Site
from runner.run import deeds, events, gateway_keys, revocations
from runner.run.deeds import Deed
from runner.shapes.base import Accepted
from runner.state.store import Conflict, Transaction

MAX_RACES = 10


@dataclass
class Act:
    """What a caller wants done. Check its rights first, since a repeat is answered without more ado.

    A key is its principal's, so a request can be repeated with a token that took another's place.
    """

    service: Service
    caller: Caller
    key: str | None  # the Idempotency-Key
    name: str
    arguments: object  # in JSON's types; for an upload, its digest
    run: str | None = None
    facts: Json = field(default_factory=dict)
    id: str = ""  # of its deed
    is_repeat: bool = False  # known once it is done

    def __post_init__(self) -> None:
        self.service.count_write(self.caller)
        self._key = self.key or nonce()
        try:
            self.id = self.id or id_of(self.caller, self._key)
            self._asked = digest([self.name, self.run, self.arguments])
        except orjson.JSONEncodeError as error:
            raise Refusal("invalid_request", f"It cannot be stored as JSON: {error}.") from error
        self._salts: set[str] = set()  # of the deeds that this request has signed

    async def in_transaction(
        self, make: Callable[[Snapshot, Deed], Transaction], facts: Callable[[Snapshot], Json] = lambda _: {}
    ) -> Deed:
        """It shares a push with all that come meanwhile. Both may block, and are asked after each race."""

        def prepare(snapshot: Snapshot) -> tuple[Deed, Transaction | None]:
            if earlier := self._earlier(snapshot):
                return earlier, None
            deed = self._signed(snapshot, facts(snapshot))
            return deed, make(snapshot, deed).carrying(_files(deed))

        async def attempt(snapshot: Snapshot) -> Deed:
            deed, transaction = await self.service.preparing.do(lambda: prepare(snapshot))
            if transaction:
                await snapshot.observer.store.commit(transaction)
            return deed

        return await self._once(attempt)

    async def as_command(self, do: Callable[[Site], Json | None]) -> Deed:
        """For a function of the api that writes the state, in the caller's name. It may give a result."""
        outcomes: list[Json | Exception | None] = []

        def work(snapshot: Snapshot, site: Site) -> Deed | None:
            """The deed, if anything was written."""
            if earlier := self._earlier(snapshot):
                return earlier
            signed: list[Deed] = []

            def attest(notes: Sequence[events.Note]) -> None:
                if site.rider or not signed:
                    listed = [{"type": events.NAMES[type(note)], "data": note} for note in notes]
                    signed.append(self._signed(snapshot, {"notes": listed} if notes else {}))
                    site.rider.update(_files(signed[-1]))

            site.user, site.attest = self.caller.principal, attest
            attest([])
            try:
                outcomes.append(do(site))
            except Exception as error:
                if site.rider:
                    raise
                outcomes.append(error)
            return None if site.rider else signed[-1]

        async def attempt(snapshot: Snapshot) -> Deed:
            return await self.service.at_site(lambda site: work(snapshot, site)) or await self._claim()

        deed = await self._once(attempt)
        return await self._noted(deed, outcomes[-1]) if outcomes and not self.is_repeat else deed

    async def outside(self, do: Callable[[Deed], Awaitable[Json]]) -> Json:
        """For what is not in the state. The deed is pushed first, so it is done at most once."""
        deed = await self._claim()
        if self.is_repeat:
            return result_of(deed)
        try:
            outcome: Json | Exception = await do(deed)
        except Exception as error:
            outcome = error
        return result_of(await self._noted(deed, outcome))

    async def _claim(self) -> Deed:
        return await self.in_transaction(
            lambda *_: Transaction(f"{self.caller.principal}: {self.name}", {}, {})
        )

    async def _once(self, attempt: Callable[[Snapshot], Awaitable[Deed]]) -> Deed:
        snapshot = await self.service.mirror.recent()
        for race in range(MAX_RACES):
            try:
                return self._ended(await attempt(snapshot))
            except (Conflict, RunnerError) as error:
                before, snapshot = snapshot, await self.service.mirror.afresh()
                # It fails in the same ways if a repeat came first, or if its own push landed unseen.
                if earlier := await asyncio.to_thread(self._earlier, snapshot):
                    return self._ended(earlier)
                self._require_same_caller(snapshot)
                was_stale = isinstance(error, Refusal) and not race and snapshot is not before
                if not (isinstance(error, Conflict) or was_stale):
                    raise
                if snapshot is before:
                    raise Refusal("conflict", "The state has that already.", "Send a new key.") from None
        raise Refusal("unavailable", "Others keep changing the state.", "Try again.")

    def _ended(self, deed: Deed) -> Deed:
        self.is_repeat = deed.salt not in self._salts
        if not self.is_repeat:
            self.service.mirror.note_write()
            self.service.on_write()
        elif deed.refusal:
            raise Refusal(*deed.refusal)
        return deed

    def _require_same_caller(self, snapshot: Snapshot) -> None:
        """The deed names these specs as those that allowed it."""
        if snapshot.still(self.caller) != self.caller:
            raise Refusal("conflict", "Your Token has just changed.", "Send the request again.")

    def _signed(self, snapshot: Snapshot, more: Json) -> Deed:
        self._require_same_caller(snapshot)
        self._salts.add(salt := nonce())
        return Deed(
            id=self.id,
            act=self.name,
            principal=self.caller.principal,
            token=self.caller.token,
            token_hash=self.caller.hash,
            revision=snapshot.world.specs.commit,
            at=clock.later(0),
            run=self.run,
            digest=self._digest(salt),
            facts=_as_stored(snapshot, self.facts | more),
            salt=salt,
        ).signed(self.service.key(snapshot))

    def _digest(self, salt: str) -> str:
        """The key is not stored, and a purge takes the salt. Without both, it gives away no argument."""
        return digest([salt, self._key, self._asked])

    def _earlier(self, snapshot: Snapshot) -> Deed | None:
        if not (self.key or self._salts):
            return None
        runs = [self.run] if self.run else self.facts.get("runs", [])[:1]
        paths = [deeds.path_of(self.id), *(deeds.path_in(run, self.id) for run in runs)]
        found = deeds.read(snapshot.world.state, paths)
        deed = next((found[path] for path in paths if path in found), None)
        if deed and deed.digest != self._digest(deed.salt):
            cause = "This Idempotency-Key was used for another request."
            raise Refusal("idempotency_conflict", cause, "Send the same arguments, or a new key.")
        return deed

    async def _noted(self, deed: Deed, outcome: Json | Exception | None) -> Deed:
        """After a fault nobody knows how far it got, so that is not recorded as its outcome."""
        if not isinstance(outcome, Exception):
            if outcome is not None:
                await self._record(
                    deed, replace(deed, result=_as_stored(self.service.mirror.latest, outcome))
                )
            return replace(deed, result=outcome)
        if (refusal := Refusal.of(outcome)).code not in ("unavailable", "internal"):
            await self._record(deed, replace(deed, refusal=(refusal.code, refusal.cause, refusal.suggestion)))
        raise outcome

    async def _record(self, deed: Deed, noted: Deed) -> None:
        """Only a caller with a key can ask again. If this fails, the caller must still hear the outcome."""
        if not self.key:
            return
        try:
            store, path = (await self.service.mirror.now()).observer.store, deeds.path_of(deed.id)
            expected = {path: store.link.repository.blob_id(deed.encode())}
            await store.commit(Transaction(f"The outcome of {self.name}", expected, {path: noted.encode()}))
            self.service.mirror.note_write()
        except (Conflict, RunnerError) as error:
            self.service.log(f"The outcome of the deed {deed.id} is not recorded: {error!r}")


def id_of(caller: Caller, key: str) -> str:
    return digest([caller.principal, key])[-32:]


async def done_with(service: Service, caller: Caller, key: str) -> Deed | None:
    """What that key has done already."""
    state, path = (await service.mirror.now()).world.state, deeds.path_of(id_of(caller, key))
    return (await asyncio.to_thread(deeds.read, state, [path])).get(path)


def accepted(deed: Deed) -> Accepted:
    return Accepted(deed=deed.id, at=deed.at, run=deed.run)


def result_of(deed: Deed) -> Json:
    if deed.result is None:
        cause = "A request with this Idempotency-Key has begun, and its result is not recorded."
        raise Refusal("in_progress", cause, "Ask again. If that lasts, look whether it took effect.")
    return deed.result


def _as_stored(snapshot: Snapshot, value: Json) -> Json:
    stored: Json = orjson.loads(snapshot.observer.site.redactor.json(orjson.dumps(value)))
    return stored


def _files(deed: Deed) -> dict[str, bytes | None]:
    """The push also rests on its token and its key still counting, however old this server's view is."""
    unrevoked = [revocations.path_of(deed.token_hash)] if deed.token else []
    return {
        **dict.fromkeys([*unrevoked, gateway_keys.dropped_path(deed)]),
        **dict.fromkeys(deed.paths, deed.encode()),
    }
