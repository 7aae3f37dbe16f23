"""How a server and its repository stand."""

from typing import Literal

from pydantic import Field

from runner.shapes.base import Shape


class Health(Shape):
    status: Literal["ok"]


class Revision(Shape):
    branch: str
    desired: str = Field(description="The commit at the tip of the spec branch.")
    applied: str | None = Field(description="The same, once a pass has acted on all of its specs.")
    unapplied: list[str] = Field(
        description="The specs that are new, changed or deleted since, as Kind/name."
    )
    problems: int = Field(description="The errors in the specs.")
    halted: bool = Field(description="Whether one of them stops all work.")


class Operations(Shape):
    """It counts all runs, and names none."""

    version: str
    started_at: str
    read_only: bool
    reconciler: Literal["off", "running", "restarting"]
    reconciler_restarts: int
    revision: Revision
    state: str = Field(description="The commit at the tip of the state branch.")
    runs: dict[str, int] = Field(description="The unfinished ones, by phase.")
    waiting_requests: int
    unknown_effects: int
    expired_leases: int
    stuck_channels: int = Field(
        description="Those that are paused, back off, or hold a failed or uncertain message."
    )
    stuck_sandboxes: int = Field(description="Containers on this machine that should have ended.")
    leaked_sandboxes: int = Field(description="Those whose runner has died.")


class Woken(Shape):
    """A pass starts at once, or follows the one under way."""

    at: str
