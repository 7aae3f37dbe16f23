"""The outbox on the state branch: what is still to send, and how each channel stands."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import get_args

import orjson

from runner.channels import layout
from runner.channels.layout import Waiting
from runner.channels.messages import Address, Outgoing
from runner.channels.payloads import MAX_TEXT_CHARS, REPLY, Said
from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.ids import digest, nonce
from runner.core.memo import memoized
from runner.core.text import clip
from runner.state import records
from runner.state.store import MAX_RACES, Conflict, Store, Transaction, View

Files = dict[str, bytes | None]


@dataclass(frozen=True)
class Owner:
    """What a Channel's `match` knows of a run."""

    team: str | None = None
    labels: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Delivery:
    channel: str
    message: Outgoing
    seq: int = 0  # its place among those of its run
    status: Waiting = "pending"
    attempts: int = 0
    queued_at: str
    failing_since: str | None = None
    reason: str = ""  # of the last failure
    is_fixed: bool = False  # the message no longer changes, so each attempt has the same body
    # If the Channel was broken, nobody knew whether it wants this. These tell, once it is mended.
    unmatched: list[Owner] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.message.id

    @property
    def path(self) -> str:
        return layout.delivery(self.channel, self.id, self.status)

    @property
    def request(self) -> str | None:
        """The one that it asks."""
        return self.message.data["request"]["id"] if self.message.type == "approval.requested" else None

    def files(self) -> dict[str, bytes]:
        return {self.path: orjson.dumps(self, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)}


@dataclass(frozen=True)
class Claim:
    """Its holder alone sends for the channel."""

    holder: str
    at: str
    until: str
    only_once: list[str] = field(default_factory=list)  # the deliveries that it covers and nobody may repeat
    id: str = field(default_factory=nonce)


@dataclass(frozen=True, kw_only=True)
class Standing:
    """Of one channel. While all is well and nobody sends, there is no file."""

    claim: Claim | None = None
    failures: int = 0  # in a row
    failing_since: str | None = None
    retry_at: str | None = None
    is_paused: bool = False
    reason: str = ""
    spec: str = ""  # the digest of the Channel that failed; another is tried at once

    def files(self, channel: str) -> Files:
        return {layout.standing(channel): None if self == Standing() else records.encode(self)}


def message_id(*parts: object) -> str:
    """The same for the same parts."""
    return f"msg_{digest(parts)[-24:]}"


def put(channel: str, message: Outgoing, seq: int = 0, unmatched: Sequence[Owner] = ()) -> dict[str, bytes]:
    """The files that queue it. They go in a transaction that can land only once."""
    now = clock.later(0)
    return Delivery(channel=channel, message=message, seq=seq, queued_at=now, unmatched=[*unmatched]).files()


def reply(channel: str, key: str, text: str, to: Address | None, run: str | None = None) -> dict[str, bytes]:
    """The files that queue a plain answer to the message `key`. An answer to that finds the `run`."""
    data = records.plain(Said(text=clip(text, MAX_TEXT_CHARS)))
    id = message_id(channel, REPLY, key.encode(errors="backslashreplace").decode())
    return put(channel, Outgoing(id=id, type=REPLY, at=clock.later(0), data=data, run=run, reply_to=to))


def standings(view: View) -> dict[str, Standing]:
    return {channel: standing_of(view, channel) for channel in layout.channels(view)}


def standing_of(view: View, channel: str) -> Standing:
    content = _read(view, [path := layout.standing(channel)]).get(path)
    return records.decode(Standing, path, content) if content else Standing()


def paths(view: View, channel: str, status: Waiting) -> set[str]:
    """It reads no file."""
    folder = layout.folder(channel, status)
    written = {path: content for path, content in view.written.items() if path.startswith(f"{folder}/")}
    return {path for path in (*view.tree.walk(folder), *written) if written.get(path, b"") is not None}


def deliveries(view: View, channel: str, *statuses: Waiting) -> list[Delivery]:
    """With no status, all that are not finished."""
    return at(view, (path for each in statuses or get_args(Waiting) for path in paths(view, channel, each)))


def find(view: View, channel: str, ids: Iterable[str]) -> list[Delivery]:
    return at(view, (layout.delivery(channel, id, status) for id in ids for status in get_args(Waiting)))


def at(view: View, wanted: Iterable[str]) -> list[Delivery]:
    """Those that are still there."""
    return [decoded(path, content) for path, content in sorted(_read(view, wanted).items())]


async def change(store: Store, message: str, decide: Callable[[View], Files]) -> bool:
    """Lands what `decide` gives, if anything. It is asked again if another has changed one of those files."""

    def transaction(view: View) -> Transaction:
        files, oid = decide(view), store.link.repository.blob_id
        written = {path: content for path in files if (content := view.written.get(path))}
        expected = {path: None if path in view.written else view.tree.oid(path) for path in files}
        return Transaction(message, expected | {path: oid(each) for path, each in written.items()}, files)

    for _ in range(MAX_RACES):
        if not (decided := await asyncio.to_thread(transaction, store.view)).files:
            return False
        with suppress(Conflict):
            await store.commit(decided)
            return True
    raise RunnerError(f"Other runners keep changing the outbox ({message}).", "Try again.")


def _read(view: View, wanted: Iterable[str]) -> dict[str, bytes]:
    wanted = set(wanted)
    written = {path: view.written[path] for path in wanted if path in view.written}
    stored = view.tree.read(wanted - written.keys())
    return stored | {path: content for path, content in written.items() if content is not None}


@memoized(limit=8192)
def decoded(path: str, content: bytes) -> Delivery:
    try:
        delivery: Delivery = records.adapter(Delivery).validate_json(content)
    except ValueError as error:
        advice = "Upgrade the runner, or restore the file from the branch's history."
        raise RunnerError(f"{path} on runner/state cannot be read: {error}", advice) from error
    return delivery
