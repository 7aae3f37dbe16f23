"""Announces each condition once for as long as it holds. To add one, see `_holding` and `World.may_alert`."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress

from runner.channels import outbox
from runner.channels.layout import ALERTS
from runner.channels.messages import Outgoing
from runner.channels.outbox import Files
from runner.core import clock
from runner.core.errors import RunnerError
from runner.history.gates import Question, Reply
from runner.reconcile import conditions, gating
from runner.reconcile.announcing import announced
from runner.reconcile.conditions import Alert
from runner.reconcile.observer import Observer
from runner.reconcile.world import World
from runner.run.layout import RUNS
from runner.run.spending import Books
from runner.spec import inputs
from runner.spec.catalog import Ref
from runner.state import records
from runner.state.store import Conflict, Transaction

ASK_AGAIN_SECONDS = 60


class Alerts:
    def __init__(self, observer: Observer, books: Books) -> None:
        self._observer, self._books = observer, books
        self._asked: tuple[float, object] | None = None  # when the Queries were, and about what
        self._faults: dict[str, str] = {}

    async def announce(self, world: World) -> None:
        """Each has a file on the state branch while it holds. The push that adds it queues its messages."""
        transaction = await asyncio.to_thread(self._changes, world)
        if transaction.files:
            with suppress(Conflict):
                await self._observer.store.commit(transaction)
        for name, fault in self._faults.items():
            raise RunnerError(
                f"The alert {name} failed: {fault}", f"Try it with `runner sql --query {name}`."
            )

    def _changes(self, world: World) -> Transaction:
        alerts = {each.path: each for each in self._holding(world)} if world.channels else {}
        known, messages = world.state.walk(ALERTS), Files()
        # A broken Policy hides its budgets, which have not recovered by that.
        marks: Files = {} if world.catalog.halted else dict.fromkeys(known.keys() - alerts.keys())
        for alert in (alert for path, alert in alerts.items() if alert.payload and path not in known):
            id, now = outbox.message_id(alert.path, world.state.commit), clock.later(0)
            message = Outgoing(id=id, type=alert.type, at=now, data=records.plain(alert.payload))
            told = [
                name for name in world.channels if not alert.is_old or Ref("Channel", name) in world.statuses
            ]
            marks[alert.path] = f"{alert.type} {alert.key}\n".encode(errors="replace")
            messages |= announced(world.catalog, told, message, alert.owners)
        return Transaction(
            "Update the alerts", {path: world.state.oid(path) for path in marks}, marks | messages
        )

    def _holding(self, world: World) -> Iterator[Alert]:
        """All of them: one that is left out has ended, and is announced again when it comes back."""
        yield from conditions.stalls(world)
        yield from conditions.thresholds(world, self._books)
        replies = self._replies(world)
        for name in world.alerting:
            yield from conditions.of_query(world, name, replies.get(name))

    def _replies(self, world: World) -> dict[str, Reply]:
        """A pass looks often. It asks at its start, once its work has ended, and otherwise once a minute."""
        is_busy = any(run.lease for run in world.active.values())
        about = world.specs.commit, None if is_busy else world.state.entry(RUNS)
        if (
            self._asked
            and time.monotonic() < self._asked[0] + ASK_AGAIN_SECONDS
            and (is_busy or about == self._asked[1])
        ):
            return {}
        replies = {}
        for name in world.alerting:
            query = world.catalog.queries[name]
            question = Question(name, query, inputs.completed(query.parameters, {}))
            replies[name] = gating.ask(self._observer.site, world, question)
        self._asked = time.monotonic(), about
        self._faults = {name: reply.error for name, reply in replies.items() if reply.error}
        return replies
