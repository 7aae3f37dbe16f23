"""The containers on a server's machine."""

from typing import Any, Literal

from pydantic import Field

from runner.shapes.base import Shape


class Sandbox(Shape):
    """The container of one command. One that succeeds is forgotten, unless it is preserved."""

    id: str
    run: str | None
    state: Literal["running", "stuck", "leaked", "succeeded", "failed", "stopped"]
    alert: str | None = Field(description="What is wrong with a stuck or leaked one, and what to do.")
    engine: str
    image: str
    image_id: str
    command: str
    created_at: str
    exit_code: int | None
    preserved: bool
    container: str | None = Field(description="Its name in the engine, until it is removed.")


class SandboxEvent(Shape):
    at: str
    event: Literal[
        "created",
        "started",
        "stuck",
        "leaked",
        "stopping",
        "preserved",
        "kept",
        "removed",
        "reclaimed",
        "ended",
    ]
    by: str | None = None
    reason: str | None = None


class WrittenFile(Shape):
    path: str
    size: int
    text: str | None = Field(description="If it is a small text file, and `setup` did not write it.")


class SandboxEvidence(Sandbox):
    timeline: list[SandboxEvent]
    output: str
    files: list[WrittenFile] = Field(description="Those of the workspace that the command wrote.")
    inspection: dict[str, Any] = Field(description="How the engine says that it ran and ended.")
