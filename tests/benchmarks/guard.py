"""What the guard adds to a request, in CPU time: `python -m tests.benchmarks.guard`."""

import asyncio
import os
import tempfile
import time
from pathlib import Path

from runner.api.service import sessions
from runner.api.service.service import Service
from runner.gateway.guard import Guard
from runner.gateway.metrics import Meters
from runner.gateway.streams import Streams
from tests.support.project import new_project
from tests.support.serving import gateway_specs, secret_of

REQUESTS, ROUNDS = 2000, 10
USUAL = [(b"host", b"127.0.0.1:8420"), (b"accept", b"*/*"), (b"user-agent", b"benchmark")]


async def empty(scope, receive, send):
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"0")]})
    await send({"type": "http.response.body"})


async def microseconds(app, credential):
    async def send(message):
        assert message.get("status", 200) == 200

    rounds = []
    for _ in range(ROUNDS):
        started = time.thread_time()
        for _ in range(REQUESTS):
            scope = {"type": "http", "method": "GET", "path": "/v1/runs", "query_string": b""}
            await app(scope | {"headers": [*USUAL, credential]}, None, send)
        rounds.append((time.thread_time() - started) / REQUESTS * 1e6)
    return min(rounds)


async def measure(root):
    service = Service(root, print)
    guard, snapshot = Guard(empty, service, Streams(), Meters()), service.mirror.latest
    cookie = sessions.begin(service, snapshot, snapshot.caller(secret_of("ana")))
    for name, value in (
        ("authorization", f"Bearer {secret_of('ana')}"),
        ("cookie", f"runner_session={cookie}"),
    ):
        header = name.encode(), value.encode()
        print(f"{name}: {await microseconds(guard, header) - await microseconds(empty, header):.1f} µs")
    service.mirror.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        project = new_project(Path(folder))
        project.commit(gateway_specs(limits={"requests": 10**9}))
        project.runner("init", cold=True)
        os.environ |= project.env
        asyncio.run(measure(project.path))
