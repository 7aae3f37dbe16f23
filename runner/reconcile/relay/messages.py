"""What a writer asks of the relay, and what it hears back."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, field_validator

from runner.models.limits import Need, Report
from runner.reconcile.dashboard import Ended
from runner.run.spending import Claim
from runner.state.store import Basis

Verdict = Literal["landed", "conflict", "unmet", "left"]  # the last: to the writer, and it may have landed
GRANTED = b"granted"


class Message(BaseModel):
    """One from a runner of another version is refused, so that no precondition is overlooked."""

    model_config = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")

    def encode(self) -> bytes:
        return self.model_dump_json(by_alias=True, exclude_defaults=True).encode()

    @classmethod
    def decode(cls, frame: bytes) -> Self:
        return cls.model_validate_json(frame)


class Change(Message):
    """A transaction."""

    message: str
    expected: Mapping[str, str | None]
    files: Mapping[str, bytes | None]
    attachments: Mapping[str, Mapping[str, bytes] | None]
    claim: Claim | None

    @field_validator("claim", mode="before")
    @classmethod
    def _has_units(cls, claim: Any) -> Any:
        """A duration is written as a number of seconds, and read only with its unit."""
        for budget in claim.get("budgets", ()) if isinstance(claim, dict) else ():
            if "time" in budget:
                budget["time"] = f"{budget['time']}s"
        return claim


class Push(Message):
    changes: list[Change]
    basis: Basis
    endings: dict[str, Ended]  # for the dashboard


class Request(Message):
    wish: Push | Need


class Pushed(Message):
    verdicts: list[Verdict]
    tips: dict[str, str]  # of the state's refs, afterwards


class Released(Message):
    report: Report
