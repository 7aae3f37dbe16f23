"""A run in this process's hands: `emit` writes an event to disk, and `sync` pushes what was emitted."""

import asyncio
from collections.abc import Mapping
from datetime import timedelta

from runner.core import clock
from runner.run import checkpoint, layout, receipts
from runner.run.events import Event, Payload, Spend
from runner.run.halts import LeaseLost, Stopping
from runner.run.holder import Holder
from runner.run.segments import Stored
from runner.run.summary import Lease, summarize
from runner.state import records
from runner.state.store import Conflict, Transaction


class Run:
    def __init__(self, holder: Holder, stored: Stored, expected: Mapping[str, str | None]) -> None:
        """The first push succeeds only if the files in `expected` are unchanged."""
        self.holder = holder
        self.state = stored.state
        self.id = stored.state.id
        self.allowance = Spend()  # as pushed
        self.stopping = asyncio.Event()
        self.decided = asyncio.Event()
        self.call_ended = asyncio.Event()
        self._chain, self._tail = stored.chain, stored.tail
        self._expected = expected
        self._unpushed: list[tuple[Event, bytes]] = []
        self._lease_ends = clock.now()
        self._syncing = asyncio.Lock()
        self._path = holder.live.file(holder.id, self.id)
        self._file = self._path.open("wb")

    def emit(self, data: Payload, task: str | None = None, agent: str | None = None) -> None:
        if task and not agent:
            agent = self.state.tasks[task].agent
        event, line = self._chain.write(data, task, agent, self.holder.redactor)
        self.keep(event, line)
        self.state.apply(event)
        self.holder.listen(self.state, event)

    def keep(self, event: Event, line: bytes) -> None:
        self._file.write(line)
        self._file.flush()
        self._unpushed.append((event, line))

    async def before_step(self) -> None:
        """Nothing new starts once the run is told to stop, or while another runner may have taken it."""
        if clock.now() >= self._lease_ends:
            await self.sync()
        if self.stopping.is_set():
            raise Stopping

    async def sync(self) -> None:
        """Also renews the lease, or gives it up if the run has paused or finished."""
        # A push cannot be called back, so its outcome must be noted even if the caller is cancelled.
        await asyncio.shield(self._sync())

    def close(self, *, lost: bool = False) -> None:
        """Steps that were not pushed stay on disk for the next pass on this machine."""
        self._file.close()
        if lost or not (self._unpushed or self.state.is_held):
            self._path.unlink()

    async def _sync(self) -> None:
        async with self._syncing:
            if not self.state.is_held and not self._unpushed:
                return
            pushing, allowance = list(self._unpushed), self.state.ledger.allowance
            lease_ends = clock.now() + timedelta(seconds=self.holder.lease_seconds)
            segments = self._tail.extended(self.id, ((event.seq, line) for event, line in pushing))
            transaction = self._transaction(
                [event for event, _ in pushing],
                {segment.path: segment.content for segment in segments},
                Lease(self.holder.id, clock.stamp(lease_ends)) if self.state.is_held else None,
            )
            try:
                await self.holder.store.commit(transaction)
            except Conflict:
                self.stopping.set()
                raise LeaseLost from None
            active = layout.active(self.id)
            written = transaction.files[active]
            self._expected = {active: self.holder.store.link.repository.blob_id(written) if written else None}
            self._tail = segments[-1] if segments else self._tail
            self._lease_ends, self.allowance = lease_ends, allowance
            del self._unpushed[: len(pushing)]

    def _transaction(self, new: list[Event], journal: dict[str, bytes], lease: Lease | None) -> Transaction:
        state, holder = self.state, self.holder
        summary = summarize(state, lease)
        encoded = records.encode(summary)
        files: dict[str, bytes | None] = {
            **journal,
            **holder.derive(state, summary),
            layout.summary(self.id): encoded,
            layout.active(self.id): None if state.finished else encoded,
        }
        for event in new:
            files |= receipts.files_for(event, state, holder.source)
        attachments: dict[str, dict[str, bytes] | None] = {}
        if summary.phase in ("Succeeded", "Cancelled"):
            attachments[layout.checkpoint(self.id)] = None
        elif contents := checkpoint.contents(new, holder.source):
            attachments[layout.checkpoint(self.id)] = contents
        return Transaction(
            f"{self.id}: {summary.phase} ({summary.reason})", self._expected, files, attachments
        )
