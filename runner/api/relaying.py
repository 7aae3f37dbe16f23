"""Runs the relay."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from runner.api.reconciling import allow_many_files, stop_on_signals
from runner.core import readiness
from runner.core.errors import InvalidSpecs, RunnerError
from runner.models.limits import Limiter
from runner.reconcile.dashboard import Dashboard
from runner.reconcile.observer import Observer
from runner.reconcile.relay.line import SILENCE_SECONDS, tls
from runner.reconcile.relay.server import Server
from runner.reconcile.site import Site
from runner.spec.catalog import Catalog
from runner.spec.kinds.settings import host_and_port
from runner.state import forgetting
from runner.state.branch import Untrusted

LOOK_SECONDS = 15
GATHERING_SECONDS = 1  # where pushes are spaced, for the writers that have all waited for one beat
_KEPT = {"signing", "state_remote", "lease", "relay", "pushes_per_minute"}  # of Settings, for a shift


async def relay(folder: Path, listen: str | None, notice: Callable[[str], None]) -> None:
    """Until a signal comes."""
    stopped, limiter = asyncio.Event(), Limiter()
    stop_on_signals(stopped.set)
    allow_many_files()
    while not stopped.is_set():
        with Site(folder) as site:
            await _Shift(Observer(site), notice).serve(listen, limiter, stopped)


class _Shift:
    """It lasts until its Settings change, or a purge needs the cache emptied."""

    def __init__(self, observer: Observer, notice: Callable[[str], None]) -> None:
        self._observer, self._notice = observer, notice
        self._catalog = observer.observe().catalog
        self._terms = self._terms_of(self._catalog)

    async def serve(self, listen: str | None, limiter: Limiter, stopped: asyncio.Event) -> None:
        store, settings = self._observer.store, self._catalog.settings.relay
        if not settings and self._catalog.problems:
            raise InvalidSpecs("\n".join(map(str, self._catalog.problems)), "Correct the specs.")
        if not settings:
            raise RunnerError(
                "Settings has no `relay`.",
                "Merge `relay: {address: HOST:PORT, secret: {env: RUNNER_RELAY_SECRET}}` into it.",
            )
        context = tls(self._observer.site.withdraw(settings.secret), store.link.remote.url, is_relay=True)
        store.require_key()
        store.relay, address = None, listen or settings.address
        store.spacing.patience = min(GATHERING_SECONDS, self._catalog.settings.lease / 10)
        server = Server(store, Dashboard(lambda: self._catalog), limiter, self._notice)
        try:
            listener = await asyncio.start_server(
                server.accept,
                *host_and_port(address),
                ssl=context,
                ssl_handshake_timeout=SILENCE_SECONDS,
                backlog=1024,
            )
        except (OSError, ValueError) as error:
            raise RunnerError(
                f"Cannot listen on {address}: {error}.", "Name an address of this machine with --listen."
            ) from error
        readiness.announce()
        self._notice(f"Relaying on {address} for {store.link.remote.url}.")
        try:
            while not await _comes(stopped) and await asyncio.to_thread(self._may_go_on):
                pass
        finally:
            listener.close()
            await server.close()

    def _may_go_on(self) -> bool:
        try:
            catalog = self._observer.observe().catalog
        except RunnerError as error:
            self._notice(f"{error.cause} {error.suggestion}")
            # A new signing key shows only as a tip that cannot be trusted.
            return not isinstance(error, Untrusted)
        if not catalog.halted:
            self._catalog = catalog
        return self._terms_of(self._catalog) == self._terms

    def _terms_of(self, catalog: Catalog) -> object:
        return catalog.settings.model_dump(include=_KEPT), forgetting.names(self._observer.store.view.tree)


async def _comes(stopped: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(stopped.wait(), LOOK_SECONDS)
    return stopped.is_set()
