"""The reconciler of a server: a watch in a process of its own, so that no agent's code is near the key."""

import asyncio
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from runner.api.reconciling import FORGE_NEWS

LONGEST_PAUSE_SECONDS = 30


class Supervisor:
    """A byte on the child's input wakes it, and the input's end stops it, however this process dies."""

    def __init__(
        self, root: Path, env: Mapping[str, str], log: Callable[[str], None], teams: Sequence[str]
    ) -> None:
        self._root, self._env, self._log, self._teams = root, env, log, teams
        self._child: asyncio.subprocess.Process | None = None
        self._leash: int | None = None
        self.restarts = 0

    @property
    def is_running(self) -> bool:
        return bool(self._child and self._child.returncode is None)

    def wake(self, *, by_forge: bool = False) -> None:
        if self._leash is not None:
            with suppress(BlockingIOError, BrokenPipeError):  # it has been woken enough, or starts anew
                os.write(self._leash, FORGE_NEWS if by_forge else b"\n")

    async def run(self) -> None:
        """Until it is cancelled."""
        pause = 0.0
        while True:
            started = time.monotonic()
            try:
                ending = f"ended with {await self._run_once()}"
            except OSError as error:
                ending = f"could not be started: {error}"
            was_short = time.monotonic() - started < 2 * LONGEST_PAUSE_SECONDS
            pause = min(2 * pause or 1, LONGEST_PAUSE_SECONDS) if was_short else 1
            self.restarts += 1
            self._log(f"The reconciler {ending}. It starts again in {pause:g} s.")
            await asyncio.sleep(pause)

    async def _run_once(self) -> int:
        theirs, self._leash = os.pipe()
        os.set_blocking(self._leash, False)
        try:
            # With -P, no module comes from the checkout. In its own session, Ctrl-C reaches the server alone.
            self._child = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "runner", "reconcile", "--watch", "--supervised"),
                *(f"--team={team}" for team in self._teams),
                cwd=self._root,
                env=dict(self._env),
                stdin=theirs,
                stdout=sys.stderr,
                start_new_session=True,
            )
            return await self._child.wait()
        finally:
            os.close(theirs)
            os.close(self._leash)
            self._leash = None
            if self._child:
                await self._child.wait()  # for as long as a Tool under way takes
