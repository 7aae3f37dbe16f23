import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from runner.spec.kinds.base import Fields, Verbatim
from runner.spec.kinds.secret import Secret


def _address(text: str) -> str:
    if len(text) > 254 or not re.fullmatch(r"[\w.+'=-]+@[A-Za-z0-9.-]+", text, re.ASCII):
        raise ValueError("it is not a plain mail address; write one such as ana@example.com")
    return text.lower()


MailAddress = Annotated[str, AfterValidator(_address)]


class Smtp(Fields):
    """The server that sends mail."""

    host: Verbatim = Field(description="Its name.")
    port: int | None = Field(
        default=None, ge=1, le=65535, description="By default 587, 465 or 25, as `security` has it."
    )
    security: Literal["starttls", "tls", "none"] = Field(
        default="starttls", description="`none` sends in the clear, as to a relay on the same machine."
    )
    sender: MailAddress = Field(description="The address that mail comes from.")
    username: Verbatim | None = Field(default=None, description="To sign in with.")
    password: Secret | None = Field(default=None, description="That user's.")

    @model_validator(mode="after")
    def _signs_in_safely(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError("`username` and `password` go together; write both or neither")
        if self.password and self.security == "none":
            raise ValueError("the password would travel in the clear; set `security` to starttls or tls")
        return self
