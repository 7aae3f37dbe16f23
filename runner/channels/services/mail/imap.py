"""A folder on an IMAP server. Nothing in it is changed."""

import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Timer
from typing import Any

from imapclient import IMAPClient

from runner.core.errors import RunnerError
from runner.core.secrets import without
from runner.core.text import one_line
from runner.spec.kinds.mailbox import Imap

PATIENCE_SECONDS = 20
POLL_SECONDS = 100  # in all, for a server that answers drop by drop

Facts = dict[bytes, Any]


class Folder:
    def __init__(self, imap: Imap) -> None:
        self._imap, self._is_over = imap, False
        self._client: IMAPClient | None = None
        self.facts: Facts = {}
        self.refusals: dict[int, Exception] = {}  # by UID

    @property
    def client(self) -> IMAPClient:
        return self._client or self._connect()

    def fetch(self, uids: list[int], *items: str) -> dict[int, Facts]:
        """Up to the first that is refused. A damaged mail fails its batch, and often the connection too."""
        client, known = self.client, len(self.refusals)
        try:
            return dict(client.fetch(uids, items))
        except IMAPClient.Error as error:
            self.hang_up()
            if not (half := len(uids) // 2):
                self.refusals[uids[0]] = error
                return {}
        first = self.fetch(uids[:half], *items)
        return first if len(self.refusals) > known else first | self.fetch(uids[half:], *items)

    def hang_up(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(OSError):  # nothing was changed, so LOGOUT is not worth its round trip
                client.shutdown()

    def cut_off(self) -> None:
        """From another thread."""
        self._is_over = True
        if client := self._client:
            with suppress(OSError):
                client.socket().shutdown(socket.SHUT_RDWR)

    def _connect(self) -> IMAPClient:
        if self._is_over:
            raise TimeoutError(f"it took over {POLL_SECONDS} s")
        imap, tls = self._imap, ssl.create_default_context()
        self._client = client = IMAPClient(
            imap.host, imap.port, ssl=imap.security == "tls", ssl_context=tls, timeout=PATIENCE_SECONDS
        )
        client.normalise_times, password = False, imap.password.value.strip()
        if imap.security == "starttls":
            client.starttls(tls)
        # LOGIN takes one round trip less, but only ASCII, and imaplib does not quote the name.
        is_plain = re.fullmatch(r"[\w.@+'=/-]+\0[ -~]+", f"{imap.username}\0{password}", re.ASCII)
        (client.login if is_plain else client.plain_login)(imap.username, password)
        facts = client.select_folder(imap.folder, readonly=True)
        self.facts = self.facts or facts
        if facts[b"UIDVALIDITY"] != self.facts[b"UIDVALIDITY"]:
            raise OSError("it was renumbered meanwhile")
        return client


@contextmanager
def opened(imap: Imap) -> Iterator[Folder]:
    if lack := imap.password.open():
        raise lack
    folder = Folder(imap)
    (watch := Timer(POLL_SECONDS, folder.cut_off)).start()
    try:
        yield folder
    except (OSError, ValueError, LookupError, IMAPClient.Error) as error:
        cause = f"{imap.folder} on {imap.host} cannot be read: {error}"
        raise RunnerError(
            one_line(without([imap.password.value.strip()], cause), 500), "Check `mail.imap` in the Channel."
        ) from None
    finally:
        watch.cancel()
        folder.hang_up()
