from pydantic import Field

from runner.spec.kinds.base import Fields, Name, Seconds

QUEUE, DEFAULT_QUEUE = "runner/queue", "default"  # a label, and what it is where it is missing


class Fleet(Fields):
    """For `runner worker` and `runner reconcile --engine temporal`."""

    name: Name | None = Field(
        default=None,
        description="Sets this repository apart in a namespace. By default it follows from origin's address.",
    )
    patience: Seconds = Field(
        default=60, description="How long a pass waits for a queue's first worker, or for Temporal to return."
    )
