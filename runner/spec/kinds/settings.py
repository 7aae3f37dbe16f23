import re
from typing import Literal

from pydantic import Field, field_validator

from runner.spec.kinds.base import Fields, Seconds, Verbatim

MIN_LEASE_SECONDS = 2

# Forges take a token in place of the user name too, so over HTTP a long one counts as a password.
_CREDENTIALS = re.compile(r"^[\w+.-]+://[^/@:]*:[^/]*@|^https?://[^/@]{32,}@", re.IGNORECASE)


class Settings(Fields):
    """Limits and choices for the whole repository. There is at most one, and every field has a default."""

    lease: Seconds = Field(
        default=300,
        description="How long a silent runner keeps a run before another takes over; at least 2s.",
    )
    max_runs: int = Field(default=8, ge=1, description="The most runs that one process advances at once.")
    state_remote: Verbatim | None = Field(
        default=None, description="The git URL or path of another repository to hold the state branch."
    )
    sandbox: Literal["auto", "bubblewrap", "landlock", "seatbelt", "ask", "unconfined"] = Field(
        default="auto",
        description="What confines commands. `ask`: nothing, but each needs approval. `unconfined`: nothing.",
    )
    toolchains: list[Verbatim] = Field(default=[], description="Extra folders that commands may read.")

    @field_validator("lease")
    @classmethod
    def _can_be_renewed_in_time(cls, lease: float) -> float:
        if lease < MIN_LEASE_SECONDS:
            raise ValueError(f"it is too short to renew; write at least {MIN_LEASE_SECONDS}s")
        return lease

    @field_validator("state_remote")
    @classmethod
    def _is_safe_for_git(cls, remote: str | None) -> str | None:
        if remote and remote.startswith("-"):
            raise ValueError("it starts with -, which git would take for an option; write a URL or a path")
        if remote and _CREDENTIALS.search(remote):
            raise ValueError(
                "it holds a password or token; remove that, and use a git credential helper or SSH"
            )
        return remote
