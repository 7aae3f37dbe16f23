"""What git operations give. The requests are the protocol's own, as in docs/git.md."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field

from runner.shapes.base import Shape

Task = Annotated[str, Field(max_length=250, description="Default: the only one at work, or what was merged.")]


class GitResult(Shape):
    """Each operation adds fields of its own."""

    model_config = ConfigDict(extra="allow")


class GitCommit(GitResult):
    id: str
    subject: str


class GitStatus(GitResult):
    head: GitCommit
    staged: list[str]
    unstaged: list[str]
    untracked: list[str]
    conflicts: list[dict[str, Any]] = Field(default=[])


class GitHunk(Shape):
    id: str
    path: str
    patch: str


class GitHunks(GitResult):
    hunks: list[GitHunk]
    next_skip: int | None = None


class GitPreview(GitResult):
    digest: str
    summary: str
    patch: str = ""
    cannot_restore: str
    voids: list[str] = Field(default=[], description="The agent's requests that executing would withdraw.")
    not_allowed: str | None = Field(default=None, description="Why executing it would be refused.")


class GitReceipt(GitResult):
    operation: str
    preview: str = Field(description="The digest of the preview.")
    summary: str = ""
    error: str | None = None


class GitRecord(Shape):
    seq: int
    time: str
    task: str | None
    agent: str | None
    principal: str | None = Field(description="Who ran it, unless the agent did.")
    approval: str | None
    arguments: dict[str, Any]
    receipt: GitReceipt
