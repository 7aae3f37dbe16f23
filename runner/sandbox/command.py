"""What a sandbox is asked to run, and what comes of it."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from socket import socket
from typing import Any, Protocol

from runner.core.secrets import Redactor
from runner.sandbox.streams import Streams

# In the command's own network. It may not bind so low a port, so none of its servers wants it.
SERVICE_ADDRESS = ("127.0.0.1", 1022)

Service = Callable[[socket], Coroutine[Any, Any, None]]


@dataclass(frozen=True)
class Owner:
    """For the record that a container leaves."""

    run: str | None = None
    started_at: str | None = None  # which tells a run from a rehearsal with the same id
    redactor: Redactor = field(default_factory=Redactor)


@dataclass(frozen=True)
class Command:
    script: str
    folder: Path  # the only place that it can change for good
    timeout: float
    env: Mapping[str, str] = field(default_factory=dict)
    readable: Sequence[Path] = ()  # seen read-only, under the same path
    network: bool = False
    hosts: Sequence[str] = ()  # all that it can reach without `network`, as in a Workspace's `network`
    service: Service | None = None  # is given each connection to SERVICE_ADDRESS; never with `network`
    owner: Owner = field(default_factory=Owner)

    @property
    def online(self) -> bool:
        return self.network or bool(self.hosts)

    @property
    def filtered(self) -> bool:
        return bool(self.hosts or self.service) and not self.network


@dataclass(frozen=True)
class Outcome:
    exit_code: int | None  # None when a limit stopped it; a line at the output's end then names the limit
    output: str

    def with_remarks(self, remarks: Sequence[str]) -> "Outcome":
        lines = [self.output.removesuffix("\n"), *remarks]
        return Outcome(self.exit_code, "\n".join(filter(None, lines))) if remarks else self


@dataclass(frozen=True)
class Image:
    name: str  # as the workspace has it
    id: str


class Sandbox(Protocol):
    confined: bool

    @property
    def name(self) -> str: ...

    @property
    def image(self) -> Image | None: ...

    def mount_point(self, folder: Path) -> Path:
        """Where commands see the folder."""

    def require_hosts(self) -> None:
        """Raises if it would refuse a command with `hosts`."""

    async def run(self, command: Command) -> Outcome:
        """No process of the command outlives this call, also when it is cancelled."""

    async def run_on(self, command: Command, streams: Streams) -> Outcome:
        """Like `run`, but on these pipes, which stay the caller's. The outcome has only our own remarks."""

    async def attach(self, command: Command) -> int:
        """Like `run`, but on this process's terminal or pipes, from the main thread. Gives the exit code."""
