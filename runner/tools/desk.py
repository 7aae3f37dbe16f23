"""What one tool call can reach: its task's copy of the workspace, the sandbox and a person."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import BaseModel

from runner.core.ids import nonce
from runner.core.text import clip
from runner.git.repository import Entry
from runner.models.messages import Attachment, Json
from runner.run import checkpoint, events, requests
from runner.run.budget import Purse
from runner.run.shell import Shell
from runner.run.task import Task
from runner.sandbox.command import Outcome
from runner.tools.gate import Gate, Refused
from runner.tools.policy import Decision
from runner.tools.tool import ToolError
from runner.workspace.copy import Copy
from runner.workspace.errors import FileError
from runner.workspace.ignore import OUTPUT_FOLDER

NOTE_CHARS = 1000


@dataclass(frozen=True)
class TaskDesk:
    task: Task
    copy: Copy
    shell: Shell
    purse: Purse
    command_timeout: float
    is_protected: Callable[[str, Entry | None], bool]
    has_git: bool = False  # the tool
    call: int = 0
    is_approved: bool = False
    shown: list[Attachment] = field(default_factory=list)  # images that go with the call's result

    def for_call(self, call: int) -> "TaskDesk":
        return replace(self, call=call, shown=[])

    async def read(self, path: str) -> bytes | None:
        return await self.copy.read(await self._relative(path))

    async def write(self, path: str, content: bytes) -> None:
        await self.copy.write(await self._relative(path), content)

    async def paths(self, under: str = ".") -> list[str]:
        return self.gate.visible(await self.copy.paths(await self._relative(under)))

    async def root(self) -> Path:
        return await self.copy.view()

    async def run(self, script: str) -> Outcome:
        if refusal := await self.shell.refusal(self.step, "run", {"command": script}, self.task.agent):
            raise Refused(refusal)
        outcome, shell = None, self.shell
        if self.has_git:
            from runner.tools.git.mirroring import mirrored

            shell = await mirrored(shell, self.task, self.copy)
        try:
            async with self.copy.lent(self.gate.vet) as loan:
                self.shell.run.emit(events.ToolStarted(self.call), self.task.id)
                if self.is_approved:
                    # An approval is used once, so every machine must know that this one was.
                    await self.shell.run.sync()
                outcome = await shell.execute(script, loan.root, self.command_timeout)
        except FileError as error:
            undone = f"The command's changes were undone, and ignored files are gone. {error}"
            ended = (
                f"Exit code {outcome.exit_code}.\n{clip(outcome.output, NOTE_CHARS * 5)}\n" if outcome else ""
            )
            raise ToolError(ended + undone) from error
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

    async def ask(self, question: str, schema: Json | None) -> str | None:
        subject = {"question": question} | ({"schema": schema} if schema else {})
        decided = requests.decision(self.shell.run, self.step, "question", subject, agent=self.task.agent)
        return decided.answer or (decided.reason and f"The person gave no answer, but said: {decided.reason}")

    async def request_file(self, path: str, description: str) -> bytes:
        run, subject = self.shell.run, {"path": path, "description": description}
        paths = [await self._located(path)]
        decided = requests.decision(run, self.step, "file", subject, agent=self.task.agent, paths=paths)
        if refusal := requests.refusal(decided, "to supply the file"):
            raise Refused(f"{refusal} Go on without it, or end by saying what is missing.")
        commit, _, supplied = (decided.file or "").partition(":")
        if not supplied:
            content = await asyncio.to_thread(checkpoint.uploaded, run.holder.store, run.id, commit)
            if content is None:
                raise Refused("A person supplied the file, but it is no longer kept. Ask for it again.")
            return content
        source = run.holder.sources.specs
        return source.read((await source.base(commit)).entries[supplied])

    async def admitted(self, tool: str, arguments: BaseModel) -> "TaskDesk":
        """The desk for a built-in tool's call, once the policies allow that."""
        if self.gate.is_open:
            return self
        approval = self.gate.admit_built_in(tool, *await self._as_judged(arguments))
        return replace(self, is_approved=approval is not None)

    async def judged(self, tool: str, arguments: BaseModel) -> Decision:
        """What the policies say of that call. Nobody is asked, and a denial raises."""
        if self.gate.is_open:
            return "allow"
        return self.gate.judge_built_in(tool, *await self._as_judged(arguments))[1].decision

    @property
    def gate(self) -> Gate:
        return Gate(self.shell.run, self.task, self.step)

    @property
    def step(self) -> str:
        return f"{self.task.id}/{self.task.position}/{self.call}"

    async def _as_judged(self, arguments: BaseModel) -> tuple[Json, list[str]]:
        given = arguments.model_dump(by_alias=True, exclude_unset=True)
        return given, [await self._located(given["path"])] if given.get("path") else []

    async def _located(self, path: str) -> str:
        return await self.copy.locate(await self._relative(path))

    async def _relative(self, path: str) -> str:
        """Models copy absolute paths from the output of commands."""
        if not path.startswith("/"):
            return path
        seen_at = (await self.shell.sandbox()).mount_point((await self.copy.folder()).root)
        return str(Path(path).relative_to(seen_at)) if Path(path).is_relative_to(seen_at) else path
