from typing import Literal

# passing: try again soon. lasting: wait for the world to change (key, quota, missing model).
# overflow: the conversation no longer fits. rejected: this request will never be accepted.
Fault = Literal["passing", "lasting", "overflow", "rejected"]


class ModelError(Exception):
    """One request failed. The message says why and what to do."""

    def __init__(
        self,
        fault: Fault,
        message: str,
        *,
        retry_after: float | None = None,
        maybe_billed: bool = False,
        is_rate_limit: bool = False,
    ) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after
        self.maybe_billed = maybe_billed
        self.is_rate_limit = is_rate_limit
