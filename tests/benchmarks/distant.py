"""A distant remote: a real git server over HTTPS, behind a proxy on loopback that delays and counts."""

import asyncio
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from runner.core.ids import digest
from tests.support.git_servers import BASIC, LOGIN, https_server


@dataclass
class Distant:
    """It counts `connections`, HTTP `requests`, and `waits`: each handshake, and each time that git sends
    something and hears back."""

    certificate: str
    seconds: float  # there and back
    port: int = 0
    counts: Counter = field(default_factory=Counter)

    def connect(self, machine, *, header=True, keeping_cache=False):
        """The login is in a header, as a CI checkout leaves it, or else in the address."""
        login = "" if header else f"{LOGIN}@"
        url = f"https://127.0.0.1:{self.port}/remote.git"
        if keeping_cache:
            next(machine.cache.iterdir()).rename(machine.cache / digest([url, "sha1"])[-16:])
        machine.git("remote", "set-url", "origin", url.replace("//", f"//{login}"))
        machine.git("config", "http.sslCAInfo", self.certificate)
        if header:
            machine.git("config", "http.extraHeader", f"Authorization: Basic {BASIC}")

    async def relay(self, near, port):
        self.counts.update(connections=1, waits=1)
        await asyncio.sleep(self.seconds)
        far, last = await asyncio.open_connection("127.0.0.1", port), [None]

        async def carry(reader, writer):
            loop, queue = asyncio.get_running_loop(), asyncio.Queue()
            delivering = asyncio.create_task(_deliver(queue, writer))
            with suppress(ConnectionError):
                while data := await reader.read(2**20):
                    self.counts["waits"] += reader is far[0] and last[0] is near[0]
                    last[0] = reader
                    queue.put_nowait((loop.time() + self.seconds / 2, data))
            queue.put_nowait(None)
            await delivering

        await asyncio.gather(carry(near[0], far[1]), carry(far[0], near[1]))


async def _deliver(queue, writer):
    while item := await queue.get():
        await asyncio.sleep(item[0] - asyncio.get_running_loop().time())
        writer.write(item[1])
    writer.close()


@contextmanager
def distant(folder, seconds=0.1):
    """Serves `remote.git` in the folder."""
    with https_server(folder) as server:
        remote = Distant(server.certificate, seconds)

        class Counting(server.RequestHandlerClass):
            def log_request(self, *_):
                remote.counts["requests"] += 1

        server.RequestHandlerClass, loop = Counting, asyncio.new_event_loop()
        starting = asyncio.start_server(lambda *near: remote.relay(near, server.server_port), "127.0.0.1", 0)
        proxy = loop.run_until_complete(starting)
        remote.port = proxy.sockets[0].getsockname()[1]
        (thread := threading.Thread(target=loop.run_forever, daemon=True)).start()
        try:
            yield remote
        finally:
            loop.call_soon_threadsafe(proxy.close)
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
