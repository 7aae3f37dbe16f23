import re
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from runner.core import clock
from runner.core.ids import content_digest
from runner.spec.kinds.base import Filled, Login, Text, Verbatim, one_or_more
from runner.spec.kinds.policy import RunMatch, SharedBudget

Scope = Literal["read", "submit", "approve", "signal", "control", "exec", "reconcile", "operations", "admin"]
# The labels of a run that a caller started.
OWNER, TOKEN, CONTEXT = "runner/owner", "runner/token", "runner/context"
DAILY_TOKENS = 50_000_000


def hash_of(secret: str) -> str:
    """A secret is random and long, so a fast hash without salt is enough."""
    return content_digest(secret.encode(errors="replace"))


def _hash(text: str) -> str:
    if not re.fullmatch(r"sha256:[0-9a-f]{64}", text):
        raise ValueError("it is not sha256: and 64 hex digits; `runner token create` makes one")
    return text


def _moment(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
        return clock.stamp(moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC))
    except (ValueError, OverflowError):
        raise ValueError("it is not a date; write one such as 2027-06-30, or 2027-06-30T18:00:00Z") from None


class TokenBudget(Filled):
    """The ceiling on what a token's runs spend together."""

    per: Literal["day", "month"] = Field(default="day", description="The calendar period, in UTC.")
    usd: float | None = Field(default=None, gt=0, description="US dollars.")
    tokens: int = Field(
        default=DAILY_TOKENS, ge=1, le=10**15, description="Input and output tokens together."
    )


class Token(Filled):
    """A caller of the gateway, and what it may do. Only the hash of its secret is written here."""

    hash: Annotated[str, AfterValidator(_hash)] = Field(description="Of the secret.")
    principal: Login = Field(
        description="Who calls: the owner of its runs, and a name that a Policy can list."
    )
    scopes: Annotated[list[Scope], one_or_more(Scope)] = Field(min_length=1, description="What it may do.")
    missions: Annotated[list[Verbatim], one_or_more(str)] = Field(
        default=[], description="Those that it may start; `*` stands for any text."
    )
    teams: Annotated[list[Text], one_or_more(str)] = Field(
        default=[], description="Those whose missions it may start, or that it may give a goal of its own."
    )
    signals: Annotated[list[Text], one_or_more(str)] = Field(
        default=[], description="Those that it may send to any run that it names, whoever owns that."
    )
    budget: TokenBudget = Field(default=TokenBudget.unset(), description="What its runs may spend together.")
    expires: Annotated[str, AfterValidator(_moment)] | None = Field(
        default=None, description="When it stops working: a date or a time, in UTC unless it says otherwise."
    )

    def shared_budget(self, name: str) -> SharedBudget:
        match = RunMatch.model_construct(labels={TOKEN: [name]})
        return SharedBudget.model_construct(match=match, **dict(self.budget))
