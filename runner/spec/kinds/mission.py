from typing import Any, Self

from pydantic import Field, model_validator

from runner.spec.kinds.base import Fields, OsText, Seconds, Secret, Text, Variable, Verbatim


class Budget(Fields):
    """The ceiling on what one run may spend."""

    usd: float | None = Field(
        default=None, gt=0, description="US dollars; if unset, 5 where models are priced."
    )
    tokens: int = Field(default=10_000_000, ge=1, le=10**15, description="Input and output tokens together.")
    time: Seconds | None = Field(default=None, description="Time that it is worked on; waiting is free.")


class Workspace(Fields):
    """How the files that agents and checks work on are made ready."""

    setup: list[Verbatim] = Field(default=[], description="Commands that run once, with the network.")
    lock_files: list[Verbatim] = Field(
        default=[],
        description="Patterns of files that key the setup cache; if empty, well-known locks and manifests.",
    )
    env: dict[Variable, OsText] = Field(default={}, description="Environment variables for every command.")
    setup_env: dict[Variable, OsText | Secret] = Field(
        default={}, description="Environment variables, or secrets, for `setup` alone."
    )
    setup_timeout: Seconds = Field(default=1800, description="The time limit of `setup`.")


class Mission(Fields):
    """A goal for a team or a lone agent, with the checks that prove it met."""

    team: Text | None = Field(default=None, description="The name of a Team; give this or `agent`.")
    agent: Text | None = Field(default=None, description="The name of a lone Agent; give this or `team`.")
    goal: Text = Field(description="What to achieve.")
    done_when: str = Field(default="", description="How agents can tell that the goal is met.")
    inputs: dict[str, Any] = Field(default={}, description="Data shown to the agents with the goal.")
    checks: list[Verbatim] = Field(default=[], description="Commands run in the sandbox; all must pass.")
    check_timeout: Seconds = Field(default=1800, description="The time limit of one check.")
    protect: list[Verbatim] = Field(
        default=[],
        description="Gitignore-style patterns of files restored before checks and never delivered changed.",
    )
    artifacts: list[Verbatim] = Field(
        default=[],
        description="Gitignore-style patterns of files stored with the run; new ones are not delivered.",
    )
    max_rounds: int | None = Field(
        default=None, ge=1, description="Overrides the team's `maxRounds`; a lone agent has 3 if unset."
    )
    budget: Budget = Field(default=Budget(), description="What one run may spend.")
    workspace: Workspace = Field(default=Workspace(), description="Dependencies and environment variables.")
    rerun: str = Field(default="", description="Any text; changing it starts a new run.")
    suspend: bool = Field(default=False, description="Pauses the run for as long as it is true.")
    cancel: bool = Field(default=False, description="Cancels the unfinished run.")

    @model_validator(mode="after")
    def _has_one_worker(self) -> Self:
        if self.team and self.agent:
            raise ValueError("both team and agent are given; keep one of them")
        if not self.team and not self.agent:
            raise ValueError("neither team nor agent is given; add `team: NAME` or `agent: NAME`")
        return self
