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
    (r"X-.*Auto-?(Reply|Respond|Response)", "", _AUTOMATIC),  # QQ Mail and others send no Auto-Submitted
    ("X-MS-Exchange-Generated-Message-Source", "", _AUTOMATIC),
    ("X-Auto-Response-Suppress", r".*\b(all|autoreply)\b", _AUTOMATIC),
    ("Precedence", r"auto_reply|junk", _AUTOMATIC),
    ("Precedence", r"bulk|list", _LIST),
    ("List-Id", "", _LIST),
    ("List-Unsubscribe", "", _LIST),
]
_ABSENCE = re.compile(
    r"(?i)(auto(matic)?[- ]?(reply|response)|out of (the )?office( autoreply)?"
    r"|automatische antwort|réponse automatique|自[动動]回[复覆]) ?[:\uff1a]"
)
_GMAILS_REACTION = "text/vnd.google.email-reaction+json"
_OUTLOOKS_REACTION = re.compile(r"\[\w+\].{1,200} reacted to your message:")


def check_written_by_person(mail: Message, subject: str) -> None:
    headers = mail.items()
    for name, pattern, why in _SIGNS:
        values = (value for each, value in headers if re.fullmatch(name, each, re.IGNORECASE))
        if any(re.match(pattern, value.strip(), re.IGNORECASE) for value in values):
            raise Unusable(why)
    if _ABSENCE.match(subject):
        raise Unusable(_AUTOMATIC)


def check_no_reaction(mail: Message, text: str) -> None:
    """A click on an emoji comes as a reply, whose text would answer a question or reopen a run."""
    marks = ((part.get_content_type(), part.get_content_disposition()) for part in mail.walk())
    is_marked = any(type == _GMAILS_REACTION or use == "reaction" for type, use in marks)  # RFC 9078
    if is_marked or _OUTLOOKS_REACTION.match(text):
        raise Unusable("it is only a reaction")
