from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from runner.spec.kinds.base import Fields, Verbatim, one_or_more
from runner.spec.kinds.mail import MailAddress, MailHost, Smtp, check_privacy
from runner.spec.kinds.secret import Secret

Addresses = Annotated[list[MailAddress], one_or_more(str)]


class Imap(Fields):
    """The server that keeps an account's mail."""

    host: MailHost = Field(description="Its name.")
    port: int | None = Field(
        default=None, ge=1, le=65535, description="By default 993 with `tls`, and otherwise 143."
    )
    security: Literal["tls", "starttls", "none"] = Field(
        default="tls", description="`none` is only for a server on the same machine."
    )
    username: Verbatim = Field(description="To sign in with.")
    password: Secret = Field(description="That user's.")
    folder: Verbatim = Field(default="INBOX", description="The folder to read.")

    @model_validator(mode="after")
    def _signs_in_safely(self) -> Self:
        check_privacy(self.host, self.security)
        return self


class Mailbox(Fields):
    """One mail account. People write to `smtp.sender`."""

    smtp: Smtp = Field(description="The server that sends.")
    to: Addresses = Field(default=[], description="Who gets the announcements.")
    imap: Imap | None = Field(default=None, description="The server to poll for mail.")
    callback_secret: Secret | None = Field(
        default=None, description="Signs the requests that hand mail to the gateway."
    )
    authserv_id: Annotated[list[MailHost], one_or_more(str)] = Field(
        default=[], description="The receiving server's names in Authentication-Results."
    )
    aliases: Addresses = Field(default=[], description="Other addresses that lead to this account.")

    @property
    def announces(self) -> bool:
        return bool(self.to)

    @model_validator(mode="after")
    def _can_tell_senders(self) -> Self:
        if (self.imap or self.callback_secret) and not self.authserv_id:
            advice = "set `authservId` to the first word of Authentication-Results in a mail that it got"
            raise ValueError(f"no sender could be proven; {advice}, such as mx.google.com")
        return self
