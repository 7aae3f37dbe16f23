"""A writer's side of the relay. Whatever goes wrong, the writer is left to do without."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from ssl import SSLContext, SSLError

from runner.core.errors import RunnerError
from runner.models.limits import Need, Release, Report
from runner.reconcile.dashboard import Ended
from runner.reconcile.relay.line import BROKEN, LARGEST_FRAME, Line, tls
from runner.reconcile.relay.messages import Change, Push, Pushed, Released, Request
from runner.run.spending import HasRoom
from runner.spec.kinds.settings import host_and_port
from runner.state.store import Basis, Conflict, Relayed, Transaction, Unmet

CONNECT_SECONDS, PUSH_SECONDS = 5, 60
SHUNNED_SECONDS = 10  # after a failure


class Relay:
    def __init__(self, address: str, secret: Callable[[], str], remote: str) -> None:
        self.endings: Mapping[str, Ended] = {}
        self.notice: Callable[[str], None] = lambda text: None
        self._address, self._secret, self._remote = address, secret, remote
        self._shunned_until = 0.0

    def push(self, transactions: list[Transaction], basis: Basis) -> Relayed | None:
        if not self._is_worth_trying or not (frame := self._frame_of(transactions, basis)):
            return None
        try:
            pushed = asyncio.run(self._push(frame))
        except (*BROKEN, RunnerError) as error:
            self._shun(error)
            return Relayed({}, {})
        faults = {"landed": None, "conflict": Conflict(), "unmet": Unmet()}
        decided = {index: faults[each] for index, each in enumerate(pushed.verdicts) if each != "left"}
        return Relayed(decided, pushed.tips)

    async def take(self, need: Need) -> Release | None:
        """A slot, which is held for as long as the line is."""
        if not self._is_worth_trying:
            return None
        try:
            line, _ = await self._ask(Request(wish=need).encode())
        except (*BROKEN, RunnerError) as error:
            self._shun(error)
            return None

        def release(report: Report) -> None:
            line.send(Released(report=report).encode())
            line.close()

        return release

    async def _push(self, frame: bytes) -> Pushed:
        async with asyncio.timeout(PUSH_SECONDS):
            line, answer = await self._ask(frame)
        line.abort()
        return Pushed.decode(answer)

    async def _ask(self, frame: bytes) -> tuple[Line, bytes]:
        # Python 3.11's `wait_for` can swallow a cancellation, and nobody would give that slot back.
        async with asyncio.timeout(CONNECT_SECONDS):
            line = Line(*await asyncio.open_connection(*host_and_port(self._address), ssl=self._tls))
        try:
            line.send(frame)
            return line, await line.receive()
        except BaseException:
            line.abort()
            raise

    def _frame_of(self, transactions: list[Transaction], basis: Basis) -> bytes | None:
        """None for what cannot travel: other conditions, paths that are not text, very large files."""
        changes, paths = [], {path for each in transactions for path in each.files}
        for each in transactions:
            if each.condition and not isinstance(each.condition, HasRoom):
                return None
            claim = each.condition.claim if isinstance(each.condition, HasRoom) else None
            fields = {name: getattr(each, name) for name in ("message", "expected", "files", "attachments")}
            changes.append(Change.model_construct(**fields, claim=claim))
        endings = {path: self.endings[path] for path in paths if path in self.endings}
        with suppress(ValueError):
            frame = Request(wish=Push(changes=changes, basis=basis, endings=endings)).encode()
            return frame if len(frame) <= LARGEST_FRAME else None
        return None

    @property
    def _is_worth_trying(self) -> bool:
        return time.monotonic() >= self._shunned_until

    @cached_property
    def _tls(self) -> SSLContext:
        return tls(self._secret(), self._remote, is_relay=False)

    def _shun(self, error: Exception) -> None:
        self._shunned_until = time.monotonic() + SHUNNED_SECONDS
        if isinstance(error, RunnerError):
            why = f"{error.cause} {error.suggestion}"
        elif isinstance(error, SSLError):
            why = "Check that it has the same secret, and names the state's remote by the same host and path."
        else:
            why = "Check that `runner relay` runs there, in this version."
        self.notice(f"The relay at {self._address} did not serve, so this runner does without. {why}")
