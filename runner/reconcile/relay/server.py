"""The relay: one store and one limiter for many writers. It keeps nothing that they cannot do without."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from runner.core.batch import Batcher
from runner.core.errors import RunnerError
from runner.models.limits import Limiter, Need, Report
from runner.reconcile.dashboard import Dashboard
from runner.reconcile.relay.line import BROKEN, Line
from runner.reconcile.relay.messages import GRANTED, Change, Push, Pushed, Released, Request, Verdict
from runner.run.spending import Books, HasRoom
from runner.state.branch import GUARD, HIDDEN
from runner.state.store import Basis, Conflict, Store, Transaction, Unmet, View


class Server:
    def __init__(
        self, store: Store, dashboard: Dashboard, limiter: Limiter, notice: Callable[[str], None]
    ) -> None:
        self._store, self._dashboard, self._limiter, self._notice = store, dashboard, limiter, notice
        self._books = Books()
        self._refreshes: Batcher[None, object] = Batcher(lambda askers: [store.refresh()] * len(askers))
        self._serving: dict[asyncio.Task[None], Line] = {}
        store.front_page = dashboard.files

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        line = Line(reader, writer)
        self._serving[task := asyncio.create_task(self._serve(line))] = line
        task.add_done_callback(self._serving.pop)

    async def close(self) -> None:
        """A push that is under way ends first."""
        for line in self._serving.values():
            line.abort()
        await asyncio.gather(*self._serving)

    async def _serve(self, line: Line) -> None:
        try:
            with suppress(*BROKEN):
                wish = Request.decode(await line.receive()).wish
                await (self._push(line, wish) if isinstance(wish, Push) else self._lend(line, wish))
        finally:
            line.close()

    async def _push(self, line: Line, push: Push) -> None:
        gone = asyncio.create_task(_last_words(line))
        verdicts: list[Verdict] = ["left"] * len(push.changes)
        self._dashboard.endings |= push.endings
        try:
            if await self._stands_on(push.basis):
                verdicts = await asyncio.gather(*(self._commit(each, gone.done) for each in push.changes))
        finally:
            gone.cancel()
            for path in push.endings:
                self._dashboard.endings.pop(path, None)
        line.send(Pushed(verdicts=verdicts, tips=self._store.own_tips).encode())

    async def _stands_on(self, basis: Basis) -> bool:
        """By an older state than the writer's, what it expects would look like a conflict."""
        if self._store.basis.number < basis.number:
            with suppress(RunnerError):
                await self._refreshes.submit(None)
        own = self._store.basis
        return own.number >= basis.number and own.purges == basis.purges

    async def _commit(self, change: Change, is_given_up: Callable[[], bool]) -> Verdict:
        are_hidden = all(ref.startswith(HIDDEN) and ref != GUARD for ref in change.attachments)
        if not (are_hidden and change.expected.keys() <= change.files.keys()):
            return "left"

        def condition(view: View) -> bool:
            """A writer that has given up on us pushes by itself, and goes on from what that finds."""
            return not is_given_up() and (not change.claim or HasRoom(self._books, change.claim)(view))

        try:
            await self._store.commit(
                Transaction(change.message, change.expected, change.files, change.attachments, condition)
            )
        except Conflict:
            return "conflict"
        except Unmet:
            return "left" if is_given_up() else "unmet"  # one that only fell silent may still hear this
        except RunnerError as error:
            self._notice(f"{error.cause} {error.suggestion}")
            return "left"
        return "landed"

    async def _lend(self, line: Line, need: Need) -> None:
        taking, ending = asyncio.create_task(self._limiter.take(need)), asyncio.create_task(_last_words(line))
        await asyncio.wait([taking, ending], return_when=asyncio.FIRST_COMPLETED)
        if taking.cancel():
            return
        report = Report(need.tokens)  # of a writer that dies during its call
        try:
            line.send(GRANTED)
            report = Released.decode(await ending).report
        finally:
            taking.result()(report)


async def _last_words(line: Line) -> bytes:
    with suppress(*BROKEN):
        return await line.receive()
    return b""
