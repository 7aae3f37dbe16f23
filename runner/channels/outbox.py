"""The outbox on the state branch: what is still to send, and how each channel stands."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

import orjson

from runner.channels.messages import Address, Outgoing
from runner.channels.payloads import MAX_TEXT_CHARS, REPLY, Said
from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.ids import digest, nonce
from runner.core.text import clip
from runner.state import records
from runner.state.store import View

OUTBOX = "outbox"
QUEUE, ASIDE = "queue", "aside"  # what failed or is uncertain lies aside, where no pass reads it

Status = Literal["pending", "sending", "sent", "failed", "uncertain", "cancelled"]


@dataclass(frozen=True, kw_only=True)
class Delivery:
    channel: str
    message: Outgoing
    seq: int = 0  # its place among those of its run
    status: Status = "pending"
    attempts: int = 0
    queued_at: str
    failing_since: str | None = None
    settled_at: str | None = None
    reason: str = ""  # of the last failure, or of its end
    principal: str | None = None  # who resolved it
    is_unfiltered: bool = False  # the Channel was broken, so nobody knew whether it wants this

    @property
    def id(self) -> str:
        return self.message.id

    @property
    def path(self) -> str:
        return path_of(self.channel, self.id, ASIDE if self.status in ("failed", "uncertain") else QUEUE)

    def files(self) -> dict[str, bytes]:
        return {self.path: orjson.dumps(self, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)}


@dataclass(frozen=True)
class Claim:
    holder: str
    until: str
    id: str = field(default_factory=nonce)
    only_once: list[str] = field(default_factory=list)  # the deliveries that it covers and nobody may repeat


@dataclass(frozen=True, kw_only=True)
class Standing:
    """Of one channel. Whoever takes anything out of its outbox swaps this file."""

    claim: Claim | None = None
    failures: int = 0  # in a row
    failing_since: str | None = None
    retry_at: str | None = None
    is_paused: bool = False
    reason: str = ""
    spec: str = ""  # the digest of the Channel that failed; another is tried at once
    swap: str = ""  # a nonce, so that no two writers write the same


def message_id(*parts: object) -> str:
    """The same for the same parts."""
    return f"msg_{digest(parts)[-24:]}"


def put(channel: str, message: Outgoing, seq: int = 0, *, is_unfiltered: bool = False) -> dict[str, bytes]:
    """The files that queue it. They go in a transaction that can land only once."""
    now = clock.later(0)
    return Delivery(
        channel=channel, message=message, seq=seq, queued_at=now, is_unfiltered=is_unfiltered
    ).files()


def reply(channel: str, key: str, text: str, to: Address | None, run: str | None = None) -> dict[str, bytes]:
    """The files that queue a plain answer to the message `key`. An answer to that finds the `run`."""
    data = records.plain(Said(text=clip(text, MAX_TEXT_CHARS)))
    id = message_id(channel, REPLY, key.encode(errors="backslashreplace").decode())
    return put(channel, Outgoing(id=id, type=REPLY, at=clock.later(0), data=data, run=run, reply_to=to))


def path_of(channel: str, id: str, folder: str) -> str:
    return f"{OUTBOX}/{channel}/{folder}/{digest(id)[-2:]}/{id}.json"


def standing_path(channel: str) -> str:
    return f"{OUTBOX}/{channel}/standing.yaml"


def channels(view: View) -> set[str]:
    """Those that have, or lately had, anything here."""
    written = (path.split("/")[1] for path in view.written if path.startswith(f"{OUTBOX}/"))
    return {*view.tree.entries(OUTBOX), *written}


def has_queue(view: View, channel: str) -> bool:
    """Unless this process has written there, it reads no folder of the queue."""
    folder = f"{OUTBOX}/{channel}/{QUEUE}"
    if any(path.startswith(folder) for path in view.written):
        return bool(_below(view, folder))
    return bool(view.tree.entry(folder))


def standing_of(view: View, channel: str) -> tuple[Standing, bytes | None]:
    """With the file, which a transaction must expect."""
    content = read(view, [path := standing_path(channel)]).get(path)
    return records.decode(Standing, path, content) if content else Standing(), content


def deliveries(view: View, channel: str, folder: str = QUEUE) -> list[Delivery]:
    found = read(view, _below(view, f"{OUTBOX}/{channel}/{folder}"))
    return [decoded(path, content) for path, content in found.items()]


def read(view: View, paths: Iterable[str]) -> dict[str, bytes]:
    wanted = set(paths)
    written = {path: view.written[path] for path in wanted if path in view.written}
    stored = view.tree.read(wanted - written.keys())
    return stored | {path: content for path, content in written.items() if content is not None}


def _below(view: View, folder: str) -> set[str]:
    written = {path: content for path, content in view.written.items() if path.startswith(f"{folder}/")}
    return {path for path in (*view.tree.walk(folder), *written) if written.get(path, b"") is not None}


@lru_cache(maxsize=8192)
def decoded(path: str, content: bytes) -> Delivery:
    try:
        delivery: Delivery = records.adapter(Delivery).validate_json(content)
    except ValueError as error:
        advice = "Upgrade the runner, or restore the file from the branch's history."
        raise RunnerError(f"{path} on runner/state cannot be read: {error}", advice) from error
    return delivery
