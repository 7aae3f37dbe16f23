"""One command among a run's files, for somebody who is not at this machine and is not trusted with it."""

import asyncio
import codecs
import os
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from runner.api import confirming, entering
from runner.core.errors import Forbidden, Unacceptable
from runner.mission.job import Job
from runner.reconcile.progress import Silence
from runner.reconcile.site import Site
from runner.run.shell import Shell
from runner.sandbox.command import Outcome
from runner.sandbox.output import Capture
from runner.sandbox.streams import Streams

MAX_OUTPUT_BYTES = 4 * 10**6


def require_sandbox(site: Site, run: str) -> None:
    """For what else runs a caller's files. It blocks."""

    async def look() -> None:
        async with entering.entered(site, run, None, Silence()) as (job, _):
            await _require_sandbox(job)

    asyncio.run(look())


async def _require_sandbox(job: Job) -> None:
    if not (await job.shell(job.base).sandbox()).confined:
        cause = "There is no sandbox here, and a caller's command never runs without one."
        raise Forbidden(cause, "`runner doctor` on the server says why.")


class Errand:
    """`vet` and `run` block. `stop` may be called from any thread, at any time."""

    def __init__(self, run: str, at: str | None, script: str, timeout: float) -> None:
        self._run, self._at, self._script, self._timeout = run, at, script, timeout
        self._stopped: Future[str] = Future()
        self._stopped.set_running_or_notify_cancel()  # so that no waiter cancels it

    def vet(self, site: Site) -> None:
        """Raises what `run` would refuse it with."""

        async def vet() -> None:
            async with entering.entered(site, self._run, self._at, Silence()) as (job, _):
                await self._admit(job)

        asyncio.run(vet())

    def run(self, site: Site, say: Callable[[str], None]) -> Outcome:
        """`say` is given the output as it comes. The outcome has only what stopped it."""
        return asyncio.run(self._until_stopped(site, say))

    def stop(self, why: str) -> None:
        with suppress(InvalidStateError):
            self._stopped.set_result(why)

    async def _admit(self, job: Job) -> None:
        await _require_sandbox(job)
        if job.run.holder.redactor.text(self._script) != self._script:
            raise Unacceptable("The command has a secret in it, and would be kept.", "Leave that out.")
        confirming.admit(job.run, None, "run", {"command": self._script}, [])

    async def _until_stopped(self, site: Site, say: Callable[[str], None]) -> Outcome:
        async with entering.entered(site, self._run, self._at, Silence()) as (job, changes):
            await self._admit(job)
            use, notice = partial(self._stream, say), lambda text: say(f"[{text}]\n")
            working = asyncio.create_task(entering.in_copy(job, changes, use, notice))
            stopping = asyncio.wrap_future(self._stopped)
            stopping.add_done_callback(lambda _: working.cancel())
            await asyncio.wait([working])
            stopping.cancel()
        if self._stopped.done():
            return Outcome(None, f"[stopped: {self._stopped.result()}]")
        return working.result()

    async def _stream(self, say: Callable[[str], None], shell: Shell, folder: Path) -> Outcome:
        redactor, room, held = shell.run.holder.redactor, MAX_OUTPUT_BYTES, ""
        decoder = codecs.getincrementaldecoder("utf-8")("replace")

        def listen(chunk: bytes) -> None:
            nonlocal room, held
            if room > 0:
                safe, held = redactor.so_far(held + decoder.decode(chunk[:room]))
                say(safe)
            if (room := room - len(chunk)) < 0:
                self.stop(f"over the output limit of {MAX_OUTPUT_BYTES:,} bytes")

        command, sandbox = await shell.command(self._script, folder, self._timeout), await shell.sandbox()
        with closing(Capture(listen)) as capture, Path(os.devnull).open("rb") as nothing:
            outcome = await sandbox.run_on(command, Streams(nothing.fileno(), capture.writer, capture.writer))
        # What was cut off may be the start of a secret.
        if outcome.exit_code is not None and room >= 0:
            say(held + decoder.decode(b"", final=True))
        return outcome
