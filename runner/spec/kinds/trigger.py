import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from runner.spec.kinds.base import Filled, Login, Name, Patterns, Seconds, Verbatim, one_or_more
from runner.spec.kinds.mission import AnyMission
from runner.spec.problems import closest, quoted

EventType = Literal[
    "issue.opened",
    "issue.labeled",
    "comment",
    "pull_request.opened",
    "pull_request.updated",
    "ci.failed",
    "push",
    "message",
]
WRITERS, ANYONE = "writers", "anyone"

_NO_LOGINS = {
    "*",
    "all",
    "any",
    "anybody",
    "everybody",
    "everyone",
    "collaborators",
    "maintainers",
    "members",
}
_WITH_BRANCH = {"pull_request.opened", "pull_request.updated", "ci.failed", "push"}


class RateLimit(Filled):
    """Events beyond it wait for their turn."""

    runs: int = Field(default=20, ge=1, le=1000, description="The most runs that start.")
    per: Seconds = Field(default=3600, description="Within any stretch of this length.")


class Trigger(Filled):
    """Starts a mission for each event in the repository of its workspace, or each message on a channel."""

    events: Annotated[list[EventType], Field(min_length=1), one_or_more(EventType)] = Field(
        description="What to react to."
    )
    labels: Patterns | None = Field(default=None, description="For `issue.labeled`: the label that is added.")
    channel: Name | None = Field(default=None, description="For `message`: the Channel that it comes on.")
    command: Verbatim | None = Field(
        default=None, description="For `comment` and `message`: its first word, such as /fix."
    )
    subject: Patterns | None = Field(default=None, description="For `message`: its subject, in any case.")
    branches: Patterns | None = Field(
        default=None,
        description="Of a push or failed CI, or a pull request's base; if unset, the workspace's.",
    )
    paths: Patterns | None = Field(default=None, description="For `push`: gitignore-style patterns of files.")
    from_: Annotated[list[Login], Field(min_length=1), one_or_more(str)] = Field(
        default=[WRITERS],
        alias="from",
        description="Who may start it: `writers`, `anyone`, or logins. For `message`: senders or patterns.",
    )
    rate_limit: RateLimit = Field(
        default=RateLimit.unset(), description="For each repository that it watches."
    )
    suspend: bool = Field(
        default=False, description="No event starts a run while it is true, nor afterwards."
    )
    mission: AnyMission

    @field_validator("command")
    @classmethod
    def _is_one_word(cls, command: str | None) -> str | None:
        if command and len(command.split()) > 1:
            raise ValueError("it has several words; write one, such as /fix")
        return command

    @field_validator("from_")
    @classmethod
    def _names_people(cls, logins: list[str]) -> list[str]:
        for login in logins:
            if login.lower() in _NO_LOGINS or closest(login, (WRITERS, ANYONE), 0.9) not in (None, login):
                raise ValueError(f"{quoted(login)} would be taken for a login; write `writers` or `anyone`")
        return logins

    @field_validator("branches")
    @classmethod
    def _are_names(cls, branches: list[str] | None) -> list[str] | None:
        if any(each.startswith("refs/") for each in branches or ()):
            raise ValueError("it names a ref; write the branch's name without refs/heads/")
        return branches

    @model_validator(mode="after")
    def _fits_messages(self) -> Self:
        if "message" not in self.events:
            if self.channel or self.subject:
                raise ValueError("`channel` and `subject` are for the event message; remove them")
            return self
        if set(self.events) != {"message"}:
            raise ValueError("senders are not a forge's logins; give `message` a Trigger of its own")
        if not self.channel:
            raise ValueError("message needs `channel`; add it, as in `channel: mail`")
        if WRITERS in self.from_:
            raise ValueError('message needs its senders; list them, as in `from: ["*@example.com"]`')
        for pattern in self.from_:
            if "@" in pattern[:-1] and not re.fullmatch(r"(\*\.)?[^*]+", pattern.rpartition("@")[2]):
                cause = f"{quoted(pattern)} also matches the domains of strangers"
                raise ValueError(f"{cause}; write *@example.com or *@*.example.com")
            if "*" in pattern and "@" not in pattern[:-1]:
                raise ValueError(f"{quoted(pattern)} has no domain; write *@example.com, an id, or `anyone`")
        return self

    @model_validator(mode="after")
    def _filters_fit_events(self) -> Self:
        for field, value, event, example in (
            ("labels", self.labels, "issue.labeled", "[agent]"),
            ("command", self.command, "comment", "/fix"),
        ):
            if event in self.events and not value:
                raise ValueError(f"{event} needs `{field}`; add it, as in `{field}: {example}`")
            if value and event not in self.events and (field, self.events[0]) != ("command", "message"):
                raise ValueError(f"`{field}` is for the event {event}; remove it, or add that event")
        if self.paths and "push" not in self.events:
            raise ValueError("`paths` is for the event push; remove it, or add that event")
        if self.branches and _WITH_BRANCH.isdisjoint(self.events):
            raise ValueError("none of these events has a branch; remove `branches`")
        if {"push", "ci.failed"} & set(self.events) and not {WRITERS, ANYONE} & set(self.from_):
            raise ValueError(
                "git does not show who pushed; use `from: writers`, and limit it with `branches`"
            )
        return self
