"""Sends mail through the server that Settings names."""

import smtplib
import ssl
from email.message import EmailMessage
from email.utils import format_datetime, make_msgid

from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.secrets import without
from runner.spec.kinds.mail import Smtp

PORTS = {"starttls": 587, "tls": 465, "none": 25}
PATIENCE_SECONDS = 20


def send(smtp: Smtp, to: str, subject: str, text: str) -> None:
    """It blocks until the server has taken it."""
    if smtp.password and (lack := smtp.password.open()):
        raise lack
    password = smtp.password.value.strip() if smtp.password else ""
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = smtp.sender, to, subject
    message["Date"] = format_datetime(clock.now())
    message["Message-ID"] = make_msgid(domain=smtp.sender.partition("@")[2])
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(text)
    try:
        with _connect(smtp) as server:
            if smtp.security == "starttls":
                server.starttls(context=ssl.create_default_context())
            if smtp.username:
                server.login(smtp.username, password)
            server.send_message(message)
    except (OSError, UnicodeError) as error:
        cause = without([password], f"{smtp.host} did not take the mail: {error}")
        raise RunnerError(cause, "Check `smtp` in Settings.") from None


def _connect(smtp: Smtp) -> smtplib.SMTP:
    """Without a context of its own, smtplib checks no certificate."""
    address = smtp.host, smtp.port or PORTS[smtp.security], smtp.sender.partition("@")[2]
    if smtp.security == "tls":
        return smtplib.SMTP_SSL(*address, timeout=PATIENCE_SECONDS, context=ssl.create_default_context())
    return smtplib.SMTP(*address, timeout=PATIENCE_SECONDS)
