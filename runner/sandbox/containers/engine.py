"""podman or docker, through the command line that they share."""

import os
import shutil
import subprocess
from dataclasses import dataclass

from runner.core.errors import RunnerError
from runner.core.text import one_line

ENGINES = ("podman", "docker")  # best first
PATIENCE_SECONDS = 60
# All that an engine gets of our environment, so no setting of its own can pass a secret or a proxy on.
VARIABLES = ("PATH", "HOME", "USER", "TMPDIR", "DBUS_SESSION_BUS_ADDRESS", "STORAGE_DRIVER", "STORAGE_OPTS")
PREFIXES = ("XDG_", "CONTAINERS_", "CONTAINER_", "DOCKER_")


@dataclass(frozen=True)
class Engine:
    name: str

    @property
    def program(self) -> str:
        if not (found := shutil.which(self.name)):
            raise RunnerError(f"{self.name} is not on PATH")
        return found

    @property
    def environment(self) -> dict[str, str]:
        return {key: text for key, text in os.environ.items() if key in VARIABLES or key.startswith(PREFIXES)}

    def ask(self, *words: str) -> str:
        try:
            done = subprocess.run(
                [self.program, *words],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=self.environment,
                timeout=PATIENCE_SECONDS,
                start_new_session=True,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise RunnerError(f"{self.name} does not answer: {error}") from error
        if done.returncode:
            last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise RunnerError(f"{self.name} says: {one_line(last_line, 300)}")
        return done.stdout.decode(errors="replace").strip()

    def image_id(self, image: str) -> str:
        return "sha256:" + self.ask("image", "inspect", "--format", "{{.Id}}", image).removeprefix("sha256:")

    def user(self) -> str:
        """Who in a container makes files that are ours outside it. Without root, that is its root."""
        if self.name == "podman":
            is_rootless = os.geteuid() != 0
        else:
            is_rootless = "rootless" in self.ask("info", "--format", "{{.SecurityOptions}}")
        return "0:0" if is_rootless else f"{os.geteuid()}:{os.getegid()}"

    def containers(self, label: str) -> list[str]:
        return self.ask("ps", "--all", "--filter", f"label={label}", "--format", "{{.Names}}").split()

    def stop(self, container: str) -> None:
        """One that a restart took is no error."""
        if self.ask("ps", "--quiet", "--filter", f"name={container}"):
            self.ask("stop", container)

    def remove(self, container: str) -> None:
        """Kills it first. One that is gone already is no error."""
        self.ask("rm", "--force", "--volumes", container)
