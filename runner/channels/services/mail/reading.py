"""Turns a mail into an `Incoming`. One that cannot be used says why, and never holds up those after it."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from email.message import Message
from email.utils import getaddresses, parsedate_to_datetime

from runner.channels.messages import QUOTED, Attachment, Incoming
from runner.channels.services.mail import decoding, identity, machines, parts, quoting, writing
from runner.channels.services.mail.decoding import MAX_MAIL_BYTES, Unusable
from runner.core import clock
from runner.core.ids import content_digest
from runner.core.text import one_line
from runner.spec.kinds.mailbox import Mailbox

MAX_SUBJECT_CHARS = 1000
_MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,250}>")


@dataclass(frozen=True)
class Arrived:
    raw: bytes
    at: datetime
    is_whole: bool = True  # or only its headers
    new_since: int | None = None  # if its number does not show that it is new


def incoming(arrived: Arrived, account: Mailbox) -> Incoming:
    """An unproven mail goes by its digest, so that it cannot use up the id of a real one."""
    raw = arrived.raw.removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")
    known = Incoming(id=content_digest(raw), sender="", text="", at=clock.stamp(arrived.at))
    try:
        head = decoding.head_of(raw)
        subject = decoding.header_text(head.get("Subject", ""), head.get_content_charset())
        sender = identity.claimed_sender(head)
        known = replace(known, sender=sender, subject=one_line(subject, MAX_SUBJECT_CHARS))
        machines.check_written_by_person(head, known.subject)
        identity.check_sender(head, account.authserv_id)
        _check_meant_for(account, head, sender)
        if arrived.new_since and _first_arrived(head) < arrived.new_since:
            raise Unusable("the folder was renumbered, and it is older than the last mail that was read")
        known = _in_thread(known, head)
        if not arrived.is_whole or len(raw) > MAX_MAIL_BYTES:
            raise Unusable(f"it is over {MAX_MAIL_BYTES >> 20} MiB")
        return _with_content(known, decoding.parse(raw))
    except Exception as error:  # the standard parser raises many kinds on a broken mail
        why = str(error) if isinstance(error, Unusable) else f"it is malformed ({type(error).__name__})"
        return replace(known, unreadable=why) if known.reply_to else replace(known, ignored=why)


def _check_meant_for(account: Mailbox, mail: Message, sender: str) -> None:
    """A signature stays valid when whoever got a mail sends it on, so it must name this account."""
    own = {account.smtp.sender, *account.aliases}
    if sender in own:
        raise Unusable("it is the runner's own mail")
    named = (getaddresses([mail.get(name, "")]) for name in ("To", "Cc"))
    if own.isdisjoint(address.lower() for pairs in named for _, address in pairs):
        raise Unusable(f"its To and Cc name neither {account.smtp.sender} nor one of `aliases`")


def _first_arrived(mail: Message) -> float:
    """For a mailbox that was moved by a tool that gave every mail today's date."""
    for date in mail.get("Received", "").rpartition(";")[2], mail.get("Date", ""):
        with suppress(ValueError, OverflowError):
            time = parsedate_to_datetime(date)
            return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return float("inf")


def _in_thread(known: Incoming, mail: Message) -> Incoming:
    own, parent, earlier = (
        _MESSAGE_ID.findall(mail.get(name, "")) for name in ("Message-ID", "In-Reply-To", "References")
    )
    follows = list(dict.fromkeys(parent[:1] + earlier[::-1]))
    # Never to Reply-To or Cc, which nobody has proven.
    reply_to = writing.thread([known.sender], known.subject, follows[::-1] + own[:1])
    return replace(known, id=own[0] if own else known.id, follows=follows, reply_to=reply_to)


def _with_content(known: Incoming, mail: Message) -> Incoming:
    text, files = parts.text_and_files(mail)
    if known.follows and not quoting.is_forward(known.subject):
        machines.check_no_reaction(mail, text)
        text, rest = quoting.split_reply(text)
        # Whoever brings the runner into a conversation means it to read that.
        if rest and not any(map(writing.OWN_ID.match, known.follows)):
            files.append(Attachment(QUOTED, rest.encode()))
    return replace(known, text=text, attachments=files)
