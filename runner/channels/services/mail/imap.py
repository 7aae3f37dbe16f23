"""Reads the mail that came after a cursor, and changes nothing in the mailbox."""

import re
import socket
import ssl
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from threading import Timer

import orjson
from imapclient import IMAPClient

from runner.channels.services.mail.decoding import MAX_HEAD_BYTES, MAX_MAIL_BYTES
from runner.channels.services.mail.reading import Arrived
from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.secrets import without
from runner.core.text import one_line
from runner.spec.kinds.mailbox import Imap
from runner.state.records import adapter

PATIENCE_SECONDS = 20
POLL_SECONDS = 120  # in all, for a server that answers drop by drop
MAX_BATCH = 50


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


def fetch(imap: Imap, cursor: str | None) -> tuple[list[Arrived], str, bool]:
    """The next batch, the cursor after it, and whether there is more. It blocks."""
    if lack := imap.password.open():
        raise lack
    start, password = Cursor.read(cursor) if cursor else None, imap.password.value.strip()
    tls = ssl.create_default_context()
    try:
        client = IMAPClient(
            imap.host, imap.port, ssl=imap.security == "tls", ssl_context=tls, timeout=PATIENCE_SECONDS
        )
        (watch := Timer(POLL_SECONDS, _cut_off, [client])).start()
        try:
            client.normalise_times = False
            if imap.security == "starttls":
                client.starttls(tls)
            # LOGIN takes one round trip less, but only ASCII, and imaplib does not quote the name.
            is_plain = re.fullmatch(r"[\w.@+'=/-]+\0[ -~]+", f"{imap.username}\0{password}", re.ASCII)
            (client.login if is_plain else client.plain_login)(imap.username, password)
            return _after(client, imap, start)
        finally:
            watch.cancel()
            with suppress(OSError):  # nothing was changed, so LOGOUT is not worth its round trip
                client.shutdown()
    except (OSError, ValueError, LookupError, IMAPClient.Error) as error:
        cause = without([password], f"{imap.folder} on {imap.host} cannot be read: {error}")
        raise RunnerError(one_line(cause, 500), "Check `mail.imap` in the Channel.") from None


def _cut_off(client: IMAPClient) -> None:
    with suppress(OSError):
        client.socket().shutdown(socket.SHUT_RDWR)


def _after(client: IMAPClient, imap: Imap, cursor: Cursor | None) -> tuple[list[Arrived], str, bool]:
    folder, now = client.select_folder(imap.folder, readonly=True), int(clock.now().timestamp())
    place = sha256(f"{imap.host}\0{imap.username}\0{imap.folder}".encode()).hexdigest()[:8]
    numbering = f"{place}-{folder[b'UIDVALIDITY']}"
    last = folder[b"UIDNEXT"] - 1 if b"UIDNEXT" in folder else max(client.search("UID *"), default=0)
    cursor = cursor or Cursor(numbering, last, now)
    if cursor.numbering != numbering:
        cursor = Cursor(numbering, 0, cursor.since, renumbered=last)
    if cursor.uid >= last:
        return [], str(cursor), False

    # Never `n:*`, which gives the newest mail even if that is below n.
    by_date = cursor.uid < cursor.renumbered
    end = cursor.renumbered if by_date else last
    day = datetime.fromtimestamp(cursor.since, UTC).date() - timedelta(1)  # in whatever zone the server is
    uids = sorted(client.search(["UID", f"{cursor.uid + 1}:{end}", *(["SINCE", day] if by_date else [])]))
    facts = client.fetch(uids[:MAX_BATCH], ["RFC822.SIZE", "INTERNALDATE"])
    whole, large, room = [], [], MAX_MAIL_BYTES
    reached = end if len(uids) <= MAX_BATCH else uids[MAX_BATCH - 1]
    for uid, fact in sorted(facts.items()):
        if by_date and fact[b"INTERNALDATE"].timestamp() < cursor.since:
            continue
        if (size := fact[b"RFC822.SIZE"]) > MAX_MAIL_BYTES:
            large.append(uid)
        elif (room := room - size) >= 0:
            whole.append(uid)
        else:
            reached = uid - 1
            break

    bodies = client.fetch(whole, ["BODY.PEEK[]"])
    bodies |= client.fetch(large, [f"BODY.PEEK[HEADER]<0.{MAX_HEAD_BYTES}>"])
    mails = [
        Arrived(raw, facts[uid][b"INTERNALDATE"], uid in whole, cursor.since if by_date else None)
        for uid, parts in sorted(bodies.items())
        if (raw := parts.get(b"BODY[]") or parts.get(b"BODY[HEADER]<0>"))  # or it was deleted meanwhile
    ]
    newest = max([cursor.since, *(min(int(mail.at.timestamp()), now) for mail in mails if not by_date)])
    return mails, str(replace(cursor, uid=reached, since=newest)), reached < last
