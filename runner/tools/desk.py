"""What one tool call can reach: its task's copy of the workspace, the sandbox and a person."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from runner.core.ids import nonce
from runner.core.text import clip
from runner.git.repository import Entry
from runner.run import events, requests
from runner.run.shell import Shell
from runner.run.task import Task
from runner.sandbox.command import Outcome
from runner.tools.tool import ToolError
from runner.workspace.copy import Copy
from runner.workspace.errors import FileError
from runner.workspace.ignore import OUTPUT_FOLDER

NOTE_CHARS = 1000


class Refused(ToolError):
    """A person said no."""


@dataclass(frozen=True)
class TaskDesk:
    task: Task
    copy: Copy
    shell: Shell
    command_timeout: float
    is_protected: Callable[[str, Entry | None], bool]
    call: int = 0

    def for_call(self, call: int) -> "TaskDesk":
        return replace(self, call=call)

    async def read(self, path: str) -> bytes | None:
        return await self.copy.read(await self._relative(path))

    async def write(self, path: str, content: bytes) -> None:
        await self.copy.write(await self._relative(path), content)

    async def paths(self, under: str = ".") -> list[str]:
        return await self.copy.paths(await self._relative(under))

    async def root(self) -> Path:
        return await self.copy.view()

    async def run(self, script: str) -> Outcome:
        if refusal := await self.shell.refusal(self._step, "run", {"command": script}):
            raise Refused(refusal)
        outcome = None
        try:
            async with self.copy.lent() as loan:
                self.shell.run.emit(events.ToolStarted(self.call), self.task.id)
                outcome = await self.shell.execute(script, loan.root, self.command_timeout)
        except FileError as error:
            undone = f"The command's changes were undone, and ignored files are gone. {error}"
            return Outcome(None, f"{outcome.output if outcome else ''}\n{undone}")
        if not loan.not_kept:
            return outcome
        listed = clip("\n".join(loan.not_kept), NOTE_CHARS)
        warning = f"The checks will not see these changes, and they will not be delivered:\n{listed}"
        return replace(outcome, output=f"{outcome.output}\n{warning}")

    async def keep_output(self, text: str) -> str:
        await self.copy.folder()
        path = f"{OUTPUT_FOLDER}/{nonce()[:6]}.txt"
        await self.copy.write(path, text.encode())
        return path

    async def ask(self, question: str) -> str | None:
        decided = requests.decision(self.shell.run, self._step, "question", {"question": question})
        return decided.answer or (decided.reason and f"The person gave no answer, but said: {decided.reason}")

    @property
    def _step(self) -> str:
        return f"{self.task.id}/{len(self.task.messages)}/{self.call}"

    async def _relative(self, path: str) -> str:
        """Models copy absolute paths from the output of commands."""
        if not path.startswith("/"):
            return path
        seen_at = (await self.shell.sandbox()).mount_point((await self.copy.folder()).root)
        return str(Path(path).relative_to(seen_at)) if Path(path).is_relative_to(seen_at) else path
