"""What a tool is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeVar

from pydantic import BaseModel

from runner.models.messages import ToolSchema
from runner.sandbox.command import Outcome

Effect = Literal["read", "workspace"]
ArgumentsT = TypeVar("ArgumentsT", bound=BaseModel)


class ToolError(Exception):
    """The call failed. The message tells the model how to fix it."""


class Desk(Protocol):
    """All that a tool can reach. Paths are as the model wrote them; one that leaves raises `FileError`."""

    async def read(self, path: str) -> bytes | None:
        """The file's bytes, or None when the path is missing or a folder."""

    async def write(self, path: str, content: bytes) -> None:
        """Makes missing folders, and keeps the file's mode."""

    async def paths(self, under: str = ".") -> list[str]:
        """The files in or below a path, sorted, from the root. Ignored ones only if `under` is ignored."""

    async def root(self) -> Path:
        """The folder on disk. Links in it may point anywhere."""

    async def run(self, script: str) -> Outcome: ...

    async def keep_output(self, text: str) -> str:
        """Saves text where `read` finds it but no result holds it, and gives the path."""

    async def ask(self, question: str) -> str | None:
        """A person's answer, or None when they skip the question."""


@dataclass(frozen=True)
class Tool(Generic[ArgumentsT]):
    name: str
    description: str
    arguments: type[ArgumentsT]
    effect: Effect
    perform: Callable[[Desk, ArgumentsT], Awaitable[str]]
    ends_turn: bool = False

    @cached_property
    def schema(self) -> ToolSchema:
        return ToolSchema(self.name, self.description, self.arguments.model_json_schema())

    def parse(self, arguments: str) -> ArgumentsT:
        return self.arguments.model_validate_json(arguments or "{}")


AnyTool = Tool[Any]
