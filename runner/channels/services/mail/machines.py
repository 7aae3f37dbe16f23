"""Tells the mail that no person wrote to us. An answer to it could start a loop (RFC 3834)."""

import re
from email.message import Message

from runner.channels.services.mail.decoding import Unusable
from runner.channels.services.mail.writing import OWN_ID

_AUTOMATIC, _BOUNCE, _LIST = "it is an automatic mail", "it is a bounce or a receipt", "it comes from a list"
_SIGNS = [
    ("Message-ID", OWN_ID.pattern, "it is the runner's own mail"),
    ("Return-Path", r"<\s*>", _BOUNCE),
    ("Content-Type", r"multipart/report", _BOUNCE),
    ("From", r"(.*<)?mailer-daemon\b", _BOUNCE),
    ("X-Failed-Recipients", "", _BOUNCE),
    ("Auto-Submitted", r"(?!no\b)", _AUTOMATIC),
    ("X-Autoreply", "", _AUTOMATIC),
    ("X-Autorespond", "", _AUTOMATIC),
    ("X-Auto-Response-Suppress", r".*\b(all|autoreply)\b", _AUTOMATIC),
    ("Precedence", r"auto_reply|junk", _AUTOMATIC),
    ("Precedence", r"bulk|list", _LIST),
    ("List-Id", "", _LIST),
    ("List-Unsubscribe", "", _LIST),
]


def check_written_by_person(mail: Message) -> None:
    for name, pattern, why in _SIGNS:
        if any(re.match(pattern, value.strip(), re.IGNORECASE) for value in mail.get_all(name, [])):
            raise Unusable(why)
