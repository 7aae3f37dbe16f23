"""Runs a run's commands: in the sandbox, or where there is none, with a person's leave."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from runner.core.once import Once
from runner.run import requests
from runner.run.context import Run
from runner.sandbox.command import Command, Outcome, Sandbox
from runner.spec.kinds import Settings, Workspace
from runner.workspace.source import Base

UNCONFINED = (
    "There is no sandbox here, so it would run with the files and the network of the runner in reach."
)


class Sandboxes:
    """Finds a sandbox when the first command needs one."""

    def __init__(self, hidden: Sequence[Path]) -> None:
        self._hidden = hidden
        self._chosen: Once[Sandbox] = Once()

    async def get(self, settings: Settings) -> Sandbox:
        from runner.sandbox.choice import choose

        key = (settings.sandbox, *settings.toolchains)
        return await self._chosen.in_thread(
            key, lambda: choose(settings.sandbox, settings.toolchains, self._hidden)
        )


@dataclass(frozen=True)
class Shell:
    run: Run
    base: Base
    sandboxes: Sandboxes
    settings: Settings
    workspace: Workspace
    # More that commands may read, by the variable that tells them where. Made when a command needs it.
    folders: Mapping[str, Callable[[], Awaitable[Path]]] = field(default_factory=dict)
    readable: Sequence[Path] = ()

    async def sandbox(self) -> Sandbox:
        return await self.sandboxes.get(self.settings)

    async def require_hosts(self) -> None:
        """Raises if the sandbox cannot limit commands to the workspace's `network`."""
        if self.workspace.network:
            (await self.sandbox()).require_hosts()

    async def needs_approval(self) -> bool:
        """For lack of a sandbox."""
        return not (await self.sandbox()).confined and self.settings.sandbox != "unconfined"

    async def refusal(
        self, step: str, tool: str, arguments: dict[str, object], agent: str | None = None
    ) -> str | None:
        """Why the step may not run its commands, if it may not. Parks it while a person decides."""
        if not await self.needs_approval():
            return None
        decided = requests.permission(self.run, step, tool, arguments, agent=agent, why=UNCONFINED)
        return requests.refusal(decided, "to let this run without a sandbox")

    async def command(
        self, script: str, folder: Path, timeout: float, env: Mapping[str, str] = {}, network: bool = False
    ) -> Command:
        folders = {name: await make() for name, make in self.folders.items()}
        variables = {**self.workspace.env, **{name: str(path) for name, path in folders.items()}, **env}
        readable = [*await self.base.history(), *self.readable, *folders.values()]
        return Command(script, folder, timeout, variables, readable, network, self.workspace.network)

    async def execute(
        self, script: str, folder: Path, timeout: float, *, env: Mapping[str, str] = {}, network: bool = False
    ) -> Outcome:
        command, sandbox = await self.command(script, folder, timeout, env, network), await self.sandbox()
        if await self.needs_approval():
            # An approval is used once, so every machine must know that this one was.
            await self.run.sync()
        outcome = await sandbox.run(command)
        # Before anything cuts the output, which could leave half of a secret.
        return Outcome(outcome.exit_code, self.run.holder.redactor.text(outcome.output))
