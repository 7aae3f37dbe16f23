"""A caller's command in a run's sandbox. It is recorded before it starts, and ends with its listener."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from runner.api.commanding import Errand
from runner.api.service.acting import Act
from runner.api.service.callers import Caller
from runner.api.service.files import explained
from runner.api.service.mirror import FRESH_SECONDS
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.veil import Veil
from runner.core.errors import RunnerError
from runner.core.ids import nonce
from runner.models.messages import Json
from runner.reconcile.site import Site
from runner.run.deeds import Deed
from runner.sandbox.command import Outcome
from runner.shapes.files import Command, CommandEvent

MOST_AT_ONCE = 4  # for each caller
HEARTBEAT_SECONDS = 15
# Whose each is. It outlives its request, to record how it ended.
_under_way: dict[asyncio.Task[Json], str] = {}


@asynccontextmanager
async def running(
    service: Service, caller: Caller, run: str, given: Command, key: str | None
) -> AsyncIterator[AsyncIterator[CommandEvent | None]]:
    """Its events, with None for a long silence. Leaving kills it. A repeat gets only the ending."""
    snapshot, _ = await service.run(caller, run, "exec", "own")
    if list(_under_way.values()).count(caller.principal) >= MOST_AT_ONCE:
        raise Refusal("rate_limited", f"You have {MOST_AT_ONCE} commands under way.", "Let one end first.")
    errand, facts = Errand(run, given.at, given.command, given.timeout_seconds), given.model_dump()
    # Only with a key is the ending recorded too.
    act = Act(service, caller, key or nonce(), "command", facts, run, facts)
    queue: asyncio.Queue[CommandEvent | None] = asyncio.Queue()  # the limit on output bounds it

    def say(text: str) -> None:
        if text:
            queue.put_nowait(CommandEvent(type="output", text=Veil.of(snapshot).text(text)))

    async def do(deed: Deed) -> Json:
        queue.put_nowait(None)
        outcome = await _watched(service, caller, run, errand, say)
        return {"exit_code": outcome.exit_code, "text": outcome.output.strip()}

    async def carry_out() -> Json:
        with explained():
            await service.at_site(errand.vet)
        return await act.outside(do)

    def note_end(task: asyncio.Task[Json]) -> None:
        del _under_way[task]
        queue.put_nowait(None)

    _under_way[task := asyncio.create_task(carry_out())] = caller.principal
    task.add_done_callback(note_end)
    try:
        await queue.get()
        if task.done():
            task.result()  # a refusal is no stream
        yield _events(act.id, queue, task)
    finally:
        errand.stop("its caller went away")


async def _events(
    deed: str, queue: asyncio.Queue[CommandEvent | None], task: asyncio.Task[Json]
) -> AsyncIterator[CommandEvent | None]:
    yield CommandEvent(type="started", deed=deed)
    while not (task.done() and queue.empty()):
        try:
            if event := await asyncio.wait_for(queue.get(), HEARTBEAT_SECONDS):
                yield event
        except TimeoutError:
            yield None
    yield CommandEvent(type="ended", **task.result())


async def _watched(
    service: Service, caller: Caller, run: str, errand: Errand, say: Callable[[str], None]
) -> Outcome:
    """In a thread of its own, since those that requests share are few."""
    loop, thread = asyncio.get_running_loop(), ThreadPoolExecutor(1)

    def relay(text: str) -> None:
        loop.call_soon_threadsafe(say, text)

    def work() -> Outcome:
        try:
            with Site(service.root) as site:
                return errand.run(site, relay)
        except (RunnerError, OSError) as error:
            service.log(f"A command in {run}: {error!r}")
            return Outcome(None, "[failed: the server's log says why]")

    working = loop.run_in_executor(thread, work)
    thread.shutdown(wait=False)
    while not (await asyncio.wait([working], timeout=FRESH_SECONDS))[0]:
        try:
            await service.run((await service.mirror.now()).still(caller), run, "exec", "own")
        except (RunnerError, OSError):
            errand.stop("its caller's token is no longer known to hold")
    return working.result()
