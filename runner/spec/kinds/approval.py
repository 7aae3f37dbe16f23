from typing import Any, Literal

from pydantic import Field

from runner.spec.kinds.base import Fields


class Approval(Fields):
    """A decision on one request. The runner drafts it; it counts only while it shows what was requested."""

    run: str = Field(description="The id of the run that waits.")
    revision: str = Field(description="The commit of the specs that the run is pinned to.")
    type: Literal["plan", "action", "question", "budget"] = Field(description="What sort of request it is.")
    subject: dict[str, Any] = Field(description="What is to be decided, exactly as requested.")
    digest: str = Field(description="Ties the decision to this one request.")
    decision: Literal["approved", "rejected"] = Field(description="Whether the run may go ahead with it.")
    answer: str | None = Field(default=None, description="The reply to a `question`.")
    reason: str | None = Field(default=None, description="Why it was decided so.")
