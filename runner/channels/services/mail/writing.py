"""A mail as it goes out. No text in it can become a header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from email.header import Header
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime
from hashlib import sha256

from runner.channels.messages import Address
from runner.core import clock
from runner.core.text import one_line, printable

OWN_ID = re.compile(r"<runner\.[0-9a-f]{32}@")
MAX_REFERENCES = 20
MAX_SUBJECT_CHARS = 200


@dataclass(frozen=True)
class Letter:
    id: str
    sender: str
    to: Sequence[str]
    subject: str
    text: str
    references: Sequence[str] = ()  # oldest first

    def __bytes__(self) -> bytes:
        headers = {
            "From": self.sender,
            "To": ",\n ".join(self.to),
            "Subject": _encoded(one_line(self.subject, MAX_SUBJECT_CHARS)),
            "Date": format_datetime(clock.now()),
            "Message-ID": self.id,
            "In-Reply-To": "".join(self.references[-1:]),
            "References": "\n ".join(self.references),
            "Auto-Submitted": "auto-replied" if self.references else "auto-generated",
            "X-Auto-Response-Suppress": "OOF, AutoReply, RN, NRN",  # for Exchange
            "X-MS-Reactions": "disallow",
        }
        # Set raw: the library would encode a long id, and decode an encoded line break in a subject.
        message = EmailMessage(SMTP.clone(refold_source="none"))
        for name, value in headers.items():
            if value:
                message.set_raw(name, value)
        message.set_content(printable(self.text), cte="quoted-printable")
        return bytes(message)


def message_id(sender: str, seed: str) -> str:
    return f"<runner.{sha256(seed.encode()).hexdigest()[:32]}@{sender.partition('@')[2]}>"


def reply_subject(subject: str) -> str:
    return subject if subject.lower().startswith("re:") else f"Re: {subject}"


def thread(to: Sequence[str], subject: str, references: Sequence[str]) -> Address:
    """A long one keeps its first mail and its latest."""
    kept = [*references[:1], *references[1:][1 - MAX_REFERENCES :]]
    return {"to": " ".join(to), "subject": one_line(subject, MAX_SUBJECT_CHARS), "references": " ".join(kept)}


def _encoded(subject: str) -> str:
    if subject.isascii() and "=?" not in subject:
        return subject
    return Header(subject, "utf-8", header_name="Subject").encode()
