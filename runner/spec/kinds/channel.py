from fnmatch import filter as matching
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from runner.spec.kinds.base import Filled, RequestType, Verbatim, one_or_more
from runner.spec.kinds.chat import Feishu, Slack
from runner.spec.kinds.hosts import Endpoint
from runner.spec.kinds.mailbox import Mailbox
from runner.spec.kinds.policy import RunMatch
from runner.spec.kinds.secret import Secret
from runner.spec.problems import closest, quoted

EVENTS = (
    "run.started",
    "run.succeeded",
    "run.failed",
    "run.cancelled",
    "agent.started",
    "agent.completed",
    "agent.failed",
    "subtask.started",
    "subtask.completed",
    "subtask.failed",
    "approval.requested",
    "approval.decided",
    "spec.stalled",
    "budget.threshold",
    "query.alert",
    "sandbox.stuck",
    "sandbox.leaked",
)
USUAL_EVENTS = [
    "run.succeeded",
    "run.failed",
    "approval.requested",
    "spec.stalled",
    "budget.*",
    "query.*",
    "sandbox.*",
]
_FIELDS = {"webhook": ("url", "secret"), "slack": ("slack",), "feishu": ("feishu",), "mail": ("mail",)}


def _known(pattern: str) -> str:
    if "?" in pattern or "[" in pattern or not matching(EVENTS, pattern):
        guess = f"{pattern}.*" if matching(EVENTS, f"{pattern}.*") else closest(pattern, EVENTS, 0.8)
        advice = f"did you mean {guess!r}?" if guess else f"use `*` or some of {', '.join(EVENTS)}"
        raise ValueError(f"there is no event {quoted(pattern)}; {advice}")
    return pattern


class ChannelMatch(RunMatch):
    """Which runs and requests. All that is given must match, and `*` stands for any text."""

    type: Annotated[list[RequestType], Field(min_length=1), one_or_more(RequestType)] | None = Field(
        default=None, description="For `approval.*`: the types of request."
    )


class Channel(Filled):
    """A place where people or programs hear of runs, and may start and steer them."""

    type: Literal["webhook", "slack", "feishu", "mail"] = Field(description="The service.")
    events: Annotated[list[Annotated[Verbatim, AfterValidator(_known)]], one_or_more(str)] = Field(
        default=USUAL_EVENTS, description="What it announces, as in `run.failed` or `approval.*`."
    )
    match: ChannelMatch = Field(default=ChannelMatch.unset(), description="Every run, if unset.")
    suspend: bool = Field(default=False, description="Nothing is sent or taken in while it is true.")
    url: Endpoint | Secret | None = Field(default=None, description="For `webhook`: where events go.")
    secret: Secret | None = Field(
        default=None, description="For `webhook`: signs what goes out and comes in."
    )
    slack: Slack | None = Field(default=None, description="For `slack`.")
    feishu: Feishu | None = Field(default=None, description="For `feishu`.")
    mail: Mailbox | None = Field(default=None, description="For `mail`.")

    @property
    def announces(self) -> bool:
        """Whether it has recipients of its own. Without any, it only replies."""
        chat = self.slack or self.feishu
        return bool(self.url or (chat and (chat.to or chat.webhook)) or (self.mail and self.mail.announces))

    @property
    def is_polled(self) -> bool:
        return bool(self.mail and self.mail.imap and not self.suspend)

    def lists(self, event: str) -> bool:
        return self.announces and any(fnmatchcase(event, pattern) for pattern in self.events)

    @model_validator(mode="after")
    def _fields_fit_type(self) -> Self:
        for type, fields in _FIELDS.items():
            for field in (each for each in fields if type != self.type and getattr(self, each)):
                raise ValueError(f"`{field}` is for the type {type}; remove it, or change `type`")
        if self.type == "webhook" and not self.secret:
            raise ValueError("a webhook is always signed; add its key, as in `secret: {env: HOOK_SECRET}`")
        if self.type != "webhook" and not getattr(self, self.type):
            raise ValueError(f"the type {self.type} needs its settings; add them under `{self.type}`")
        if self.events and self.model_fields_set & {"events", "match"} and not self.announces:
            advice = "add a `url`" if self.type == "webhook" else f"name recipients under `{self.type}`"
            raise ValueError(f"its events have nowhere to go; {advice}, or remove `events` and `match`")
        return self
