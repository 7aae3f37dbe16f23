"""Runs commands under the launcher. Landlock and Seatbelt add their confinement to this."""

import secrets
import tempfile
from functools import partial
from pathlib import Path

from runner.core.errors import RunnerError
from runner.sandbox.command import Command, Outcome
from runner.sandbox.host import Host
from runner.sandbox.launching import launch
from runner.sandbox.streams import Streams
from runner.sandbox.supervision import Start, run_on, supervise


class Unconfined:
    """The limits, the clean environment and the reaping, but every file and the network are in reach."""

    name = "unconfined"
    confined = False
    image = None

    def __init__(self, host: Host) -> None:
        self._host = host

    def mount_point(self, folder: Path) -> Path:
        return folder

    def require_hosts(self) -> None:
        if self.confined:  # without a network of its own, no rule can name a host
            raise RunnerError(
                f"The {self.name} sandbox cannot limit a command to the hosts in the workspace's `network`.",
                "Run on Linux with bubblewrap (`runner doctor` says what it lacks), "
                "or remove `network` and download what is needed in `setup`.",
            )

    async def run(self, command: Command) -> Outcome:
        return await supervise(command, self._starter(command))

    async def run_on(self, command: Command, streams: Streams) -> Outcome:
        return await run_on(streams, command, self._starter(command))

    async def attach(self, command: Command) -> int:
        from runner.sandbox.attaching import attach

        return await attach(command, self.run_on)

    def _starter(self, command: Command) -> Start:
        assert not command.service, "it would be open to the whole machine"
        if command.filtered:
            self.require_hosts()
        return partial(self._start, command)

    def _start(self, command: Command, shell: list[bytes], streams: Streams, lifeline: int) -> None:
        # The launcher makes and removes it, so it goes even when the runner is killed.
        scratch = Path(tempfile.gettempdir()).resolve() / f"runner-{secrets.token_hex(6)}"
        home, temporary = scratch / "home", scratch / "tmp"
        plan = {
            "shell": shell,
            "folder": str(command.folder.absolute()),
            "scratch": [str(scratch), str(home), str(temporary)],
            "links": {str(home / file.name): str(file) for file in self._host.home_files},
            "environment": {"PWD": str(command.folder), **self._host.environment(command, home, temporary)},
            **self._confinement(command, [command.folder.resolve(), scratch], streams.terminal),
        }
        launch(plan, streams, lifeline)

    def _confinement(self, command: Command, writable: list[Path], terminal: str | None) -> dict[str, object]:
        """What to add to the launcher's plan: a `wrapper` around the shell, or `landlock` rules."""
        return {}
