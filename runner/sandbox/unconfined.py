"""Runs commands under the launcher. Landlock and Seatbelt add their confinement to this."""

import marshal
import secrets
import sys
import tempfile
from pathlib import Path

from runner.sandbox.command import Command, Outcome
from runner.sandbox.host import Host
from runner.sandbox.supervision import as_file, supervise

# Imported as a package of its own, so that it loads nothing else of the runner's.
_START = "import sys; sys.path.append(sys.argv.pop(1)); from launcher.main import main; main()"


class Unconfined:
    """The limits, the clean environment and the reaping, but every file and the network are in reach."""

    name = "unconfined"
    confined = False

    def __init__(self, host: Host) -> None:
        self._host = host

    def mount_point(self, folder: Path) -> Path:
        return folder

    async def run(self, command: Command) -> Outcome:
        # The launcher makes and removes it, so it goes even when the runner is killed.
        scratch = Path(tempfile.gettempdir()).resolve() / f"runner-{secrets.token_hex(6)}"
        home, temporary = scratch / "home", scratch / "tmp"
        plan = {
            "folder": str(command.folder.absolute()),
            "scratch": [str(scratch), str(home), str(temporary)],
            "links": {str(home / file.name): str(file) for file in self._host.home_files},
            "environment": {"PWD": str(command.folder), **self._host.environment(command, home, temporary)},
            **self._confinement(command, [command.folder.resolve(), scratch]),
        }
        with as_file(marshal.dumps(plan)) as file:
            launcher = [sys.executable, "-I", "-S", "-c", _START, str(Path(__file__).parent), str(file)]
            return await supervise(command, launcher, [file])

    def _confinement(self, command: Command, writable: list[Path]) -> dict[str, object]:
        """What to add to the launcher's plan: a `wrapper` around the shell, or `landlock` rules."""
        return {}
