"""A run in this process's hands: `emit` writes an event to disk, and `sync` pushes what was emitted."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from runner.core import clock
from runner.run import checkpoint, layout, receipts, spending
from runner.run.amounts import fits, least, left, total
from runner.run.events import AllowanceSet, Event, GitChanged, Payload, Spend
from runner.run.halts import LeaseLost, Stopping
from runner.run.holder import Holder
from runner.run.journal import PayloadT, redacted
from runner.run.segments import Stored, Tail
from runner.run.state import Request
from runner.run.summary import Lease, Seal, summarize
from runner.spec.catalog import Catalog
from runner.spec.kinds import SharedBudget
from runner.state import records
from runner.state.store import BlobIds, Conflict, Transaction, Unmet, View
from runner.workspace.source import Base, Source


@dataclass(frozen=True)
class _Push:
    """A transaction, and what holds once it has landed."""

    transaction: Transaction
    events: int
    blobs: int
    tail: Tail
    lease_ends: datetime
    allowance: AllowanceSet


class Run:
    def __init__(self, holder: Holder, stored: Stored, expected: BlobIds) -> None:
        """The first push needs the `expected` files unchanged."""
        self.holder = holder
        self.state = stored.state
        self.id = stored.state.id
        self.has_pushed = False
        self.allowance = AllowanceSet(Spend())  # as pushed
        self.catalogs: Callable[[], list[Catalog]] = list  # the pinned specs, and then those in force now
        self.objection: Callable[[Request], str | None] = lambda approved: None
        self.shared: list[SharedBudget] = []
        self.performing: set[asyncio.Task[None]] = set()  # effects, which nothing may cut short
        self.stopping = asyncio.Event()
        self.decided = asyncio.Event()
        self.call_ended = asyncio.Event()
        self._chain, self._tail = stored.chain, stored.tail
        self._expected = expected
        self._witness = holder.witness(stored) if holder.witness else None
        # Those of an ended run are on its shelf.
        self._checkpointed = 0 if self.state.finished else len(self.state.ground.blobs)
        self._was_finished = self.state.finished is not None
        self._unpushed: list[tuple[Event, bytes]] = []
        self._unconfirmed: _Push | None = None
        self._lease_ends = clock.now()
        self._syncing = asyncio.Lock()
        self._path = holder.live.file(holder.id, self.id)
        self._file = self._path.open("wb")

    @property
    def source(self) -> Source:
        """Where the contents of its files are."""
        return self.holder.sources.of(self.state.started.source)

    async def specs(self) -> Base:
        """The files of its revision, whatever its workspace is."""
        return await self.holder.sources.specs.base(self.state.started.revision)

    def emit(self, data: Payload, task: str | None = None, agent: str | None = None) -> None:
        if task and not agent:
            agent = self.state.tasks[task].agent
        event, line = self._chain.write(data, task, agent, self.holder.redactor)
        self.keep(event, line)
        self.state.apply(event)
        self._was_finished &= bool(self.state.finished)  # a run that came back to life ends anew
        self.holder.listen(self.state, event)

    def redacted(self, data: PayloadT) -> PayloadT:
        return redacted(data, self.holder.redactor)[0]

    def keep(self, event: Event, line: bytes) -> None:
        self._file.write(line)
        self._file.flush()
        self._unpushed.append((event, line))

    async def before_step(self) -> None:
        """Nothing new starts once the run is told to stop, or while another runner may have taken it."""
        while self.state.is_held and clock.now() >= self._lease_ends and not self.stopping.is_set():
            await self.sync()
        if self.stopping.is_set():
            raise Stopping

    async def before_effect(self) -> None:
        """What was merged, ordered or taken over a moment ago must count."""
        await self.holder.look()
        if not self.holder.store.holds(self._expected):
            await self.sync()
        await self.before_step()

    async def sync(self) -> None:
        """Also renews the lease, or gives it up if the run has paused or finished."""
        # A push cannot be called back, so its outcome must be noted even if the caller is cancelled.
        await asyncio.shield(self._sync())

    @property
    def unpushed(self) -> list[Payload]:
        return [event.data for event, _ in self._unpushed]

    @property
    def last_pushed(self) -> int:
        """The seq of that event."""
        return self._chain.length - len(self._unpushed)

    def close(self) -> None:
        """Steps that were not pushed stay on disk for the next pass on this machine."""
        self._file.close()
        self.holder.askers = {key: run for key, run in self.holder.askers.items() if run != self.id}
        if not (self._unpushed or self.state.is_held):
            self._path.unlink()

    async def _sync(self) -> None:
        async with self._syncing:
            # It may have landed unseen, and the next must know what it builds on.
            if self._unconfirmed:
                await self._land(self._unconfirmed)
            while (self.state.is_held or self._unpushed) and not await self._land(self._next_push()):
                pass

    async def _land(self, push: _Push) -> bool:
        """Says whether the shared budgets had room for its allowance."""
        self._unconfirmed = push
        try:
            await self.holder.store.commit(push.transaction)
        except Conflict:
            self.stopping.set()
            raise LeaseLost from None
        except Unmet:
            self._unconfirmed = None
            if self.state.is_held:
                ledger, granted = self.state.ledger, self.allowance
                self.emit(AllowanceSet(least(granted.total, ledger.allowance), granted.day))
            return False
        # The summary holds the lease, so whoever takes the run changes it.
        path = layout.summary(self.id)
        self._expected = {
            path: self.holder.store.link.repository.blob_id(push.transaction.files[path] or b"")
        }
        self._tail, self._lease_ends, self.allowance = push.tail, push.lease_ends, push.allowance
        self._unconfirmed, self._checkpointed, self.has_pushed = None, push.blobs, True
        if self._witness:
            self._witness([event for event, _ in self._unpushed[: push.events]])
        del self._unpushed[: push.events]
        return True

    def _next_push(self) -> _Push:
        state, holder, new = self.state, self.holder, [event for event, _ in self._unpushed]
        lease_ends = clock.now() + timedelta(seconds=holder.lease_seconds)
        lease = Lease(holder.id, clock.stamp(lease_ends)) if state.is_held else None
        summary = summarize(state, lease, Seal(self._chain.length, self._chain.head))
        is_past = self._was_finished and bool(state.finished)
        encoded = records.encode(summary)
        segments = self._tail.extended(self.id, ((event.seq, line) for event, line in self._unpushed))
        files: dict[str, bytes | None] = {
            **{segment.path: segment.content for segment in segments},
            **spending.files_of(state),
            **holder.derive(state, summary, is_past),
            **(holder.announce(state, new) if holder.announce else {}),
            layout.summary(self.id): encoded,
            layout.active(self.id): None if state.finished else encoded,
        }
        has_files = not is_past or any(isinstance(event.data, GitChanged) for event in new)
        attachments = checkpoint.attachments(state, self._checkpointed, self.source) if has_files else {}
        for event in new:
            files |= receipts.files_for(event, state, self.source)
        message = f"{self.id}: {summary.phase} ({summary.reason})"
        allowance = AllowanceSet(state.ledger.allowance, state.ledger.day)
        transaction = Transaction(message, self._expected, files, attachments, self._room_for(allowance))
        tail = [self._tail, *segments][-1]
        return _Push(transaction, len(new), len(state.ground.blobs), tail, lease_ends, allowance)

    def _room_for(self, wanted: AllowanceSet) -> Callable[[View], bool] | None:
        """Only an allowance that grows needs room. What was spent is always booked."""
        granted, budgets = self.allowance, self.shared
        before = granted.total if wanted.day == granted.day else self.state.ledger.spent
        if not budgets or fits(wanted.total, total(before)):
            return None
        had = left(before, self.state.ledger.spent)
        return spending.HasRoom(self.holder.books, spending.Claim(budgets, self.id, wanted.day, had))
