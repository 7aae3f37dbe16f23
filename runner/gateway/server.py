"""The process: it listens, says where, and stops in good order."""

import asyncio
import errno
import gc
import os
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import uvicorn
from fastapi import FastAPI

from runner.api.reconciling import allow_many_files, stop_on_signals
from runner.api.service.service import Service
from runner.core.errors import RunnerError

THREADS = 64  # they mostly wait for git, and a slow command must not keep a look from starting
LAST_REQUESTS_SECONDS = 10


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise RunnerError(
                f"Port {port} is in use.", "Choose another with --port; 0 takes any free one."
            ) from None
        raise RunnerError(f"Cannot listen on {host}: {error.strerror}.", "Check --host and --port.") from None
    # Asyncio leaves this out for such a socket, and each reply would wait for the client's delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI, service: Service, announce: Callable[[], None]) -> None:
        config = uvicorn.Config(
            app,
            loop="asyncio",  # as for the commands: uvloop gives a child sockets in place of pipes
            ws="none",
            lifespan="on",
            access_log=False,
            log_level="error",
            server_header=False,
            # Otherwise any program on this machine could say that it is another address.
            proxy_headers="FORWARDED_ALLOW_IPS" in os.environ,
            timeout_graceful_shutdown=LAST_REQUESTS_SECONDS,
        )
        super().__init__(config)
        self._app, self._service, self._announce = app, service, announce
        self._reconciling: asyncio.Task[None] | None = None

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn's own would raise the signal again at the end."""
        stop_on_signals(lambda: setattr(self, "should_exit", True))
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
        allow_many_files()
        await super().startup(sockets)
        if self._service.reconciler:
            self._reconciling = asyncio.create_task(self._service.reconciler.run())
        self._service.index.prepare(self._service.mirror)
        gc.freeze()  # all that was imported stays
        self._announce()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._app.state.streams.close()
        if self._reconciling:
            self._reconciling.cancel()
        await super().shutdown(sockets)
        self._service.mirror.close()
        if self._reconciling:
            with suppress(asyncio.CancelledError):
                await self._reconciling
