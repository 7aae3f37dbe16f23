"""Polls the channels that cannot call, each apart from the others and from the runs."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from runner.core import clock
from runner.core.errors import RunnerError
from runner.mission import secrets
from runner.reconcile.observer import Observer
from runner.reconcile.world import World
from runner.spec.catalog import Ref
from runner.state.store import Conflict

if TYPE_CHECKING:
    from runner.channels.services.adapter import Adapter

PATIENCE_SECONDS = 180


class Polling:
    def __init__(
        self,
        observer: Observer,
        notice: Callable[[str], None],
        ended: Callable[[bool], None],
        every: float | None,
    ) -> None:
        """`ended` hears whether a poll changed the state. Without `every`, a channel is read once."""
        self.errors: dict[str, RunnerError] = {}
        self.under_way: dict[str, asyncio.Task[bool]] = {}
        self._observer, self._notice, self._ended, self._every = observer, notice, ended, every
        self._polled_at: dict[str, str] = {}

    def begin(self, world: World, tasks: asyncio.TaskGroup) -> None:
        for name, channel in () if world.catalog.halted else world.catalog.channels.items():
            if channel.is_polled and Ref("Channel", name) not in world.catalog.stalled and self._is_due(name):
                self._polled_at[name] = clock.later(0)
                self.under_way[name] = task = tasks.create_task(self._poll(world, name))
                task.add_done_callback(partial(self._end, name))

    def stop(self) -> None:
        for task in self.under_way.values():
            task.cancel()

    def _end(self, name: str, task: asyncio.Task[bool]) -> None:
        del self.under_way[name]
        self._ended(not task.cancelled() and task.result())

    def _is_due(self, name: str) -> bool:
        if name in self.under_way or not (last := self._polled_at.get(name)):
            return name not in self.under_way
        return bool(self._every and abs(clock.seconds_between(last, clock.later(0))) >= self._every)

    async def _poll(self, world: World, name: str) -> bool:
        from runner.channels.services import adapter_of

        owner = f"Channel/{name}"
        self.errors.pop(owner, None)
        try:
            return await self._take(world, adapter_of(name, world.catalog.channels[name]))
        except RunnerError as error:
            self.errors[owner] = error
        except Exception as error:
            # Its text may quote a mail.
            self.errors[owner] = RunnerError(f"{owner} cannot be polled ({type(error).__name__}).")
        return False

    async def _take(self, world: World, adapter: "Adapter") -> bool:
        from runner.channels import inbox
        from runner.reconcile.arrivals import Arrivals, storing

        name, redactor = adapter.name, self._observer.site.redactor
        if lacks := await asyncio.to_thread(secrets.unlock_in, adapter.secrets_to_receive, redactor):
            self._notice(f"Channel/{name} is left for another runner to poll. {secrets.explained(lacks)}")
            return False
        cursor = await asyncio.to_thread(inbox.cursor_of, world.state, name)
        polled = await asyncio.wait_for(adapter.poll(cursor), PATIENCE_SECONDS)
        if polled.cursor == cursor:
            return False
        arrivals = Arrivals(world, name, redactor)
        try:
            await self._observer.store.commit(await asyncio.to_thread(storing, world, name, polled, arrivals))
        except Conflict:
            del self._polled_at[name]  # a rival has taken these, and maybe not all
            return True
        if polled.has_more:
            del self._polled_at[name]
        first = [] if cursor else [f"Channel/{name} is read from now on; earlier mail starts nothing."]
        for remark in (*first, *arrivals.ignored[:10]):
            self._notice(str(remark))
        return True
