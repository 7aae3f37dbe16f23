"""A pass's dealings with the outbox. Without channels, the code for them is never imported."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from runner.channels import layout
from runner.core.errors import RunnerError
from runner.reconcile.observer import Observer
from runner.reconcile.world import World
from runner.run.holder import Holder
from runner.state.store import View

if TYPE_CHECKING:
    from runner.channels.outbox import Standing
    from runner.channels.troubles import Trouble
    from runner.reconcile.alerts import Alerts
    from runner.reconcile.sending import Sender


class Outbound:
    def __init__(self, holder: Holder, notice: Callable[[str], None], *, retry_now: bool) -> None:
        self._holder, self._notice, self._retry_now = holder, notice, retry_now
        self._sender: Sender | None = None
        self._alerts: Alerts | None = None
        self._is_stopped = False

    async def announce_alerts(self, observer: Observer, world: World) -> None:
        if world.may_alert or world.state.entry(layout.ALERTS):
            from runner.reconcile.alerts import Alerts

            self._alerts = self._alerts or Alerts(observer, self._holder.books)
            await self._alerts.announce(world)

    async def send(self, world: World) -> None:
        if layout.channels(self._holder.store.view) and not self._is_stopped:
            from runner.reconcile.sending import Sender

            self._sender = self._sender or Sender(self._holder, self._notice, retry_now=self._retry_now)
            await self._sender.send(world)

    @property
    def is_sending(self) -> bool:
        return bool(self._sender and self._sender.is_busy)

    def stop(self) -> None:
        self._is_stopped = True
        if self._sender:
            self._sender.stop()

    def close(self) -> dict[str, RunnerError]:
        """Says what is stuck. A service's failure is no error of the pass."""
        if self._sender and not self._sender.errors:
            for trouble in (each for each in troubles(self._holder.store.view) if each.is_stuck):
                self._notice(str(trouble))
        return self._sender.errors if self._sender else {}


def troubles(view: View) -> list["Trouble"]:
    if not layout.channels(view):
        return []
    from runner.channels.troubles import troubles

    return list(troubles(view))


def senders(view: View) -> set[str]:
    """The holders that have claimed a channel."""
    return {each.claim.holder for each in _standings(view) if each.claim}


def times(view: View) -> Iterator[str]:
    """When time alone may give a pass something to send."""
    for each in _standings(view):
        yield from filter(None, [each.retry_at, each.claim and each.claim.until])


def _standings(view: View) -> list["Standing"]:
    if not layout.channels(view):
        return []
    from runner.channels import outbox

    return list(outbox.standings(view).values())
