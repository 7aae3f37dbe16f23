"""A run's artifacts and its workspace."""

from typing import Annotated, Literal

from pydantic import Field

from runner.shapes.base import Accepted, Given, Id, Shape

FilePath = Annotated[str, Field(min_length=1, max_length=4096, description="From the workspace's root.")]
Digest = Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
Point = Annotated[Id, Field(description="A checkpoint or a snapshot.")]


class Artifact(Shape):
    kind: Literal["artifact", "material"]
    path: str
    digest: str | None
    expires_at: str | None
    is_expired: bool


class File(Shape):
    path: str
    kind: Literal["file", "executable", "link", "submodule"]
    id: str = Field(description="Of its git object.")


class ChangedFile(Shape):
    path: str
    change: Literal["added", "modified", "deleted"]


class Checkpoint(Shape):
    at: str = Field(description="Its name, wherever a point is asked for.")
    seq: int
    time: str
    task: str | None
    agent: str | None
    what: str
    files: list[str]


class NewSnapshot(Given):
    name: Id
    at: Point | None = None


class Rollback(Given):
    to: Point


class RolledBack(Accepted):
    backup: str = Field(description="The snapshot that has the files from before.")


class Command(Given):
    command: Annotated[str, Field(min_length=1, max_length=30_000, pattern=r"^[^\x00]+$")]
    at: Point | None = None
    timeout_seconds: Annotated[int, Field(ge=1, le=900)] = 60


class CommandEvent(Shape):
    """One `started`, any `output`, and one `ended`."""

    type: Literal["started", "output", "ended"]
    deed: str | None = Field(default=None, description="Of `started`: the id of the signed record.")
    text: str = Field(default="", description="What it printed; of `ended`, what stopped it.")
    exit_code: int | None = Field(default=None, description="Of `ended`, unless it was stopped.")
