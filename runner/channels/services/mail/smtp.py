"""Sends all of the runner's mail, and tells what surely was not sent from what may have been."""

import re
import smtplib
import socket
import ssl
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from runner.channels.services.adapter import MaybeSent, NotSent
from runner.channels.services.mail.writing import Letter, message_id
from runner.core.errors import RunnerError
from runner.core.ids import nonce
from runner.core.secrets import without
from runner.core.text import one_line
from runner.spec.kinds.mail import Smtp

PORTS = {"starttls": 587, "tls": 465, "none": 25}
PATIENCE_SECONDS = 20
SIGN_IN_FIRST = 530

Reply = tuple[int, bytes]


def send(smtp: Smtp, to: str, subject: str, text: str) -> None:
    """One mail outside any channel. It blocks until the server has taken it."""
    try:
        with closing(Sender(smtp)) as sender:
            sender.send(Letter(message_id(smtp.sender, nonce()), smtp.sender, [to], subject, text))
    except (NotSent, MaybeSent) as error:
        raise RunnerError(str(error), "Check `smtp` in Settings.") from None


class Sender:
    """Its sends block, and share one connection."""

    def __init__(self, smtp: Smtp) -> None:
        self._smtp = smtp
        self._server: smtplib.SMTP | None = None
        self._is_idle = self._is_closed = False

    def send(self, letter: Letter) -> str:
        """Gives which recipients were refused, if some were."""
        with self._surely_unsent():
            server = self._connected()
            self._expect(server.mail(letter.sender), 250, is_about_mail=False)
            refused = self._name_recipients(server, letter.to)
            # smtplib's data() would not tell whether the line broke before the final dot or after it.
            self._expect(server.docmd("DATA"), 354)
            if self._is_closed:  # while it was still connecting
                self._hang_up()
                raise OSError("it took too long")
            server.send(re.sub(rb"(?m)^\.", b"..", bytes(letter)))
        try:
            server.send(b".\r\n")
            reply = server.getreply()
            if not 200 <= reply[0] < 600:
                raise OSError(_said(reply))
        except OSError as error:
            raise MaybeSent(self._told("did not say whether it took the mail", error)) from None
        self._is_idle = True
        self._expect(reply, 250)
        return refused

    def close(self) -> None:
        """Also ends a send that another thread still waits for."""
        self._is_closed = True
        self._hang_up()

    def _hang_up(self) -> None:
        server, self._server = self._server, None
        if server and (line := server.sock):
            with suppress(OSError):
                if self._is_idle:
                    line.sendall(b"QUIT\r\n")
                line.shutdown(socket.SHUT_RDWR)
            server.close()

    def _connected(self) -> smtplib.SMTP:
        was_idle, self._is_idle = self._is_idle, False
        with suppress(OSError):
            if self._server and was_idle and self._server.rset()[0] == 250:
                return self._server
        self._hang_up()
        smtp = self._smtp
        if smtp.password and (lack := smtp.password.open()):
            raise NotSent(lack.cause)
        address = smtp.host, smtp.port or PORTS[smtp.security], smtp.sender.partition("@")[2]
        # Without a context of its own, smtplib checks no certificate.
        self._server = server = (
            smtplib.SMTP_SSL(*address, timeout=PATIENCE_SECONDS, context=ssl.create_default_context())
            if smtp.security == "tls"
            else smtplib.SMTP(*address, timeout=PATIENCE_SECONDS)
        )
        if smtp.security == "starttls":
            server.starttls(context=ssl.create_default_context())
        server.ehlo_or_helo_if_needed()
        if smtp.username and (smtp.username + self._password).isascii():
            server.login(smtp.username, self._password)
        elif smtp.username:  # smtplib signs in with ASCII only
            proof = b64encode(f"\0{smtp.username}\0{self._password}".encode()).decode()
            self._expect(server.docmd("AUTH", f"PLAIN {proof}"), 235, is_about_mail=False)
        return server

    def _name_recipients(self, server: smtplib.SMTP, to: Sequence[str]) -> str:
        """If one is put off, all wait, since a second attempt must not reach the others twice."""
        refused = {}
        for address in to:
            reply = server.rcpt(address)
            if _is_final(reply):
                refused[address] = f"{address} ({_said(reply)})"
            else:
                self._expect(reply, 250)
        told = self._told("refused", ", ".join(refused.values())) if refused else ""
        if refused.keys() == set(to):
            raise NotSent(told, is_final=True)
        return told

    def _expect(self, reply: Reply, code: int, is_about_mail: bool = True) -> None:
        """A refusal of the account is never final: the mail waits until that is mended."""
        if reply[0] // 100 != code // 100:
            why = self._told("did not take the mail", _said(reply))
            raise NotSent(why, is_final=is_about_mail and _is_final(reply))

    @contextmanager
    def _surely_unsent(self) -> Iterator[None]:
        try:
            yield
        except smtplib.SMTPResponseException as error:
            said = _said((error.smtp_code, error.smtp_error))
            raise NotSent(self._told("did not take the mail", said)) from None
        except (OSError, UnicodeError) as error:
            raise NotSent(self._told("did not take the mail", error)) from None

    @property
    def _password(self) -> str:
        return self._smtp.password.value.strip() if self._smtp.password else ""

    def _told(self, what: str, why: object) -> str:
        return one_line(without([self._password], f"{self._smtp.host} {what}: {why}"), 500)


def _is_final(reply: Reply) -> bool:
    return reply[0] >= 500 and reply[0] != SIGN_IN_FIRST


def _said(reply: tuple[int, bytes | str]) -> str:
    code, text = reply
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"
