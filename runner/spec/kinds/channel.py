from typing import Literal

from pydantic import Field

from runner.spec.kinds.base import Filled, Patterns
from runner.spec.kinds.chat import Feishu, Slack
from runner.spec.kinds.hosts import ServiceUrl
from runner.spec.kinds.mailbox import Mailbox
from runner.spec.kinds.policy import RunMatch
from runner.spec.kinds.secret import Secret


class Channel(Filled):
    """A place where people or programs hear of runs, and may start and steer them."""

    type: Literal["webhook", "slack", "feishu", "mail"] = Field(description="The service.")
    events: Patterns | None = Field(default=None, description="What it announces, as in `run.failed`.")
    match: RunMatch = Field(default=RunMatch.unset(), description="Every run, if unset.")
    suspend: bool = Field(default=False, description="Nothing is sent or taken in while it is true.")
    url: ServiceUrl | Secret | None = Field(default=None, description="For `webhook`: where events go.")
    secret: Secret | None = Field(
        default=None, description="For `webhook`: signs what goes out and comes in."
    )
    slack: Slack | None = Field(default=None, description="For `slack`.")
    feishu: Feishu | None = Field(default=None, description="For `feishu`.")
    mail: Mailbox | None = Field(default=None, description="For `mail`.")
