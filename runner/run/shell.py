"""Runs a run's commands: in the sandbox, or where there is none, with a person's leave."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from runner.core.once import Once
from runner.run import requests
from runner.run.context import Run
from runner.sandbox.command import Command, Outcome, Owner, Sandbox
from runner.spec.kinds import Settings, Workspace
from runner.workspace.source import Base

UNCONFINED = (
    "There is no sandbox here, so it would run with the files and the network of the runner in reach."
)


class Sandboxes:
    """Finds a sandbox when the first command needs one."""

    def __init__(self, cache: Path, hidden: Sequence[Path]) -> None:
        self._cache, self._hidden = cache, hidden
        self._chosen: Once[Sandbox] = Once()

    async def get(self, settings: Settings, workspace: Workspace | None = None) -> Sandbox:
        """An image outranks Settings. If it cannot run here, that is an error."""
        from runner.sandbox.choice import choose

        if workspace and workspace.image:
            wishes = (workspace.image, *workspace.limits.model_dump().items(), bool(workspace.network))
            return await self._chosen.in_thread(wishes, lambda: containers_of(workspace, self._cache))
        key = (settings.sandbox, *settings.toolchains)
        return await self._chosen.in_thread(
            key, lambda: choose(settings.sandbox, settings.toolchains, self._hidden)
        )


def containers_of(workspace: Workspace, cache: Path, *, tidy: bool = True) -> Sandbox:
    from runner.sandbox.containers.limits import Limits
    from runner.sandbox.containers.opening import open_image
    from runner.sandbox.containers.reclaiming import remove_strays
    from runner.sandbox.containers.records import Records

    limits = Limits(**workspace.limits.model_dump())
    sandbox = open_image(workspace.image or "", limits, workspace.network, Records(cache))
    if tidy:
        remove_strays(sandbox.engine, sandbox.records)
    return sandbox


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
        return await self.sandboxes.get(self.settings, self.workspace)

    async def require_sandbox(self) -> None:
        """Raises if commands cannot have the workspace's `image`, or cannot be limited to its `network`."""
        if self.workspace.network or self.workspace.image:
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
        owner = Owner(self.run.id, self.run.state.started_at, self.run.holder.redactor)
        return Command(
            script, folder, timeout, variables, readable, network, self.workspace.network, owner=owner
        )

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
