from typing import Any, Literal

from pydantic import Field

from runner.spec.kinds.base import Fields, RequestType, Verbatim
from runner.spec.kinds.team import Subtask


class Approval(Fields):
    """A decision on one request. The runner drafts it; it counts only while it shows what was requested."""

    run: str = Field(description="The id of the run that waits.")
    revision: str = Field(description="The commit of the specs that the run is pinned to.")
    type: RequestType = Field(description="What sort of request it is.")
    subject: dict[str, Any] = Field(description="What is to be decided, exactly as requested.")
    digest: str = Field(description="Ties the decision to this one request.")
    decision: Literal["approved", "rejected"] = Field(description="Whether the run may go ahead with it.")
    reason: str | None = Field(default=None, description="Why it was decided so.")
    answer: str | dict[str, Any] | list[Any] | None = Field(
        default=None, description="The reply to a `question`."
    )
    plan: list[Subtask] | None = Field(
        default=None, min_length=1, description="For a `plan`, subtasks to use in place of the lead's."
    )
    file: Verbatim | None = Field(
        default=None,
        description="For a `file`, its path in this repository; if unset, the file in `specs/approvals/ID/`.",
    )
    happened: bool | None = Field(default=None, description="For an `effect`, whether it took place.")
    output: Any = Field(default=None, description="For an `effect` that happened, what the tool would print.")
    receipt: str | None = Field(default=None, description="For an `effect`, your evidence, such as a link.")
