"""What the runner must know of a program.

None of its settings is a guard: those are the sandbox and the relay. They only make it fit to work alone.
"""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner.mission.outside.coding.relay.dialect import Dialect
from runner.models.messages import Json
from runner.run.events import OutsideActed
from runner.sandbox.command import SERVICE_ADDRESS, Command, Service

RELAY = "http://{}:{}".format(*SERVICE_ADDRESS)
NO_KEY = "none"
# The relay answers once a reply is whole, and the provider's `timeout` is what limits that.
PATIENCE_MS = 86_400_000


@dataclass(frozen=True)
class Wishes:
    model: str
    window: int | None
    max_output_tokens: int
    command_timeout: float


@dataclass(frozen=True)
class Launch:
    arguments: list[str]
    env: dict[str, str] = field(default_factory=dict)
    home: dict[str, str] = field(default_factory=dict)  # files, by path


@dataclass(frozen=True)
class Program:
    title: str
    executable: str
    package: str  # on npm
    version: str  # that is tested, and that CI jobs install
    dialect: type[Dialect]
    launch: Callable[[Wishes], Launch]  # that reads a prompt on stdin, and writes a line of JSON per event
    acts: Callable[[Json], Iterator[OutsideActed]]

    @property
    def how_to_install(self) -> str:
        command = f"npm install --global {self.package}@{self.version}"
        return f"Install it with `{command}`, and put it on PATH: the image's, if the workspace has one."

    def command(self, bare: Command, wishes: Wishes, prompt: str, stage: Path, relay: Service) -> Command:
        """Makes the folder `stage`, from which the sandbox's home is filled. No argument holds a prompt."""
        launch = self.launch(wishes)
        for path, text in {**launch.home, "prompt.md": prompt}.items():
            (stage / path).parent.mkdir(parents=True, exist_ok=True)
            (stage / path).write_text(text, encoding="utf-8", errors="replace")
        # Codex keeps its helpers in the home, and refuses to if that lies in TMPDIR.
        script = (
            f"cp -R {shlex.quote(str(stage))}/. ~ && TMPDIR=$(mktemp -d) "
            f"exec {shlex.join([self.executable, *launch.arguments])} <~/prompt.md"
        )
        env, readable = {**bare.env, **launch.env}, [*bare.readable, stage]
        return replace(bare, script=script, env=env, readable=readable, service=relay)
