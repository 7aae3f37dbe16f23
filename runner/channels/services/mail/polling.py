"""Reads the mail that came after a cursor, a batch at a time."""

import time
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import orjson

from runner.channels.messages import Incoming
from runner.channels.services.adapter import Polled
from runner.channels.services.mail.decoding import MAX_HEAD_BYTES, MAX_MAIL_BYTES
from runner.channels.services.mail.imap import Folder, opened
from runner.channels.services.mail.reading import Arrived, incoming
from runner.core import clock
from runner.core.errors import RunnerError
from runner.spec.kinds.mailbox import Imap, Mailbox
from runner.state.records import adapter

MAX_BATCH = 50
READING_SECONDS = 30  # after which a batch ends early, so that slow mails cannot make every poll time out


@dataclass(frozen=True)
class Cursor:
    numbering: str  # the account, the folder and its UIDVALIDITY
    uid: int  # the last that was read
    since: int  # when the newest mail that was read arrived
    renumbered: int = 0  # up to this UID, only its date tells whether a mail is new

    def __str__(self) -> str:
        return orjson.dumps(asdict(self)).decode()

    @staticmethod
    def read(text: str) -> "Cursor":
        try:
            cursor: Cursor = adapter(Cursor).validate_json(text)
        except ValueError:
            raise RunnerError(
                "The mailbox's cursor is damaged.", "Run `runner channels reset-cursor`."
            ) from None
        return cursor

    @property
    def goes_by_date(self) -> bool:
        return self.uid < self.renumbered


def poll(account: Mailbox, imap: Imap, stored: str | None) -> Polled:
    """It blocks."""
    start, now = Cursor.read(stored) if stored else None, int(clock.now().timestamp())
    with opened(imap) as folder:
        client, facts = folder.client, folder.facts
        place = sha256(f"{imap.host}\0{imap.username}\0{imap.folder}".encode()).hexdigest()[:8]
        numbering = f"{place}-{facts[b'UIDVALIDITY']}"
        last = facts[b"UIDNEXT"] - 1 if b"UIDNEXT" in facts else max(client.search("UID *"), default=0)
        cursor = start or Cursor(numbering, last, now)
        if cursor.numbering != numbering:
            cursor = Cursor(numbering, 0, cursor.since, renumbered=last)
        if cursor.uid >= last:
            return Polled([], str(cursor))
        mails, reached = _batch(folder, cursor, last)

    messages, since, deadline = [], cursor.since, time.monotonic() + READING_SECONDS
    for uid, mail in sorted(mails.items()):
        if mail:
            messages.append(incoming(mail, account))
            since = since if cursor.goes_by_date else max(since, min(int(mail.at.timestamp()), now))
        else:
            why = f"the server does not give out the mail with UID {uid}"
            messages.append(Incoming(id=f"{numbering}-{uid}", sender="", text="", ignored=why))
        if time.monotonic() > deadline:
            reached = uid
            break
    return Polled(messages, str(replace(cursor, uid=reached, since=since)), reached < last)


def _batch(folder: Folder, cursor: Cursor, last: int) -> tuple[dict[int, Arrived | None], int]:
    """The mails by UID, and how far they reach. None stands for one that the server refuses."""
    end = cursor.renumbered if cursor.goes_by_date else last
    new_since = cursor.since if cursor.goes_by_date else None
    day = datetime.fromtimestamp(cursor.since, UTC).date() - timedelta(1)  # in whatever zone the server is
    # Never `n:*`, which gives the newest mail even if that is below n.
    wanted = ["UID", f"{cursor.uid + 1}:{end}", *(["SINCE", day] if new_since else [])]
    uids = sorted(folder.client.search(wanted))
    reached = end if len(uids) <= MAX_BATCH else uids[MAX_BATCH - 1]
    facts = folder.fetch(uids[:MAX_BATCH], "RFC822.SIZE", "INTERNALDATE")
    dates = {uid: fact.get(b"INTERNALDATE") or clock.now() for uid, fact in facts.items()}
    whole, large, room = [], [], MAX_MAIL_BYTES
    for uid in sorted(uid for uid in facts if not new_since or dates[uid].timestamp() >= new_since):
        if (size := facts[uid][b"RFC822.SIZE"]) > MAX_MAIL_BYTES:
            large.append(uid)
        elif (room := room - size) >= 0:
            whole.append(uid)
        else:
            reached = uid - 1
            break

    bodies = folder.fetch(whole, "BODY.PEEK[]")
    bodies |= folder.fetch(large, f"BODY.PEEK[HEADER]<0.{MAX_HEAD_BYTES}>")
    mails: dict[int, Arrived | None] = {
        uid: Arrived(raw, dates[uid], uid in whole, new_since)
        for uid, parts in bodies.items()
        if (raw := parts.get(b"BODY[]") or parts.get(b"BODY[HEADER]<0>"))  # or it was deleted meanwhile
    }
    if folder.refusals and (refused := min(folder.refusals)) <= reached:
        # Only if a later mail can be read is the fault the mail's, and not the server's.
        if last > refused and folder.fetch([last], "BODY.PEEK[]<0.1>"):
            mails[refused], reached = None, refused
        elif any(uid < refused for uid in mails):
            reached = refused - 1
        else:
            raise OSError(f"it does not give out the mail with UID {refused} ({folder.refusals[refused]})")
    return {uid: mail for uid, mail in mails.items() if uid <= reached}, reached
