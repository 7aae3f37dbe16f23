import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from runner.spec.kinds.base import Fields, Verbatim
from runner.spec.kinds.hosts import is_loopback
from runner.spec.kinds.secret import Secret

ADDRESS = r"[A-Za-z0-9_.+'=-]+@[A-Za-z0-9.-]+"
MAX_ADDRESS_CHARS = 254


def _address(text: str) -> str:
    if len(text) > MAX_ADDRESS_CHARS or not re.fullmatch(ADDRESS, text):
        raise ValueError("it is not a plain mail address; write one such as ana@example.com")
    return text.lower()


def _host(text: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,253}|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*", text):
        raise ValueError("it is not a server's name; write only that, as in mail.example.com")
    return text.lower()


def check_privacy(host: str, security: str) -> None:
    if security == "none" and not is_loopback(host):
        raise ValueError("the password would travel in the clear; set `security` to starttls or tls")


MailAddress = Annotated[str, AfterValidator(_address)]
MailHost = Annotated[str, AfterValidator(_host)]


class Smtp(Fields):
    """The server that sends mail."""

    host: MailHost = Field(description="Its name.")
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
        if self.password:
            check_privacy(self.host, self.security)
        if (self.port, self.security) == (465, "starttls"):
            raise ValueError("port 465 speaks TLS from the start; set `security` to tls")
        return self
