"""The messages that wait for a pass, the marks that tell a repeat, and each poll's cursor."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import orjson

from runner.channels.messages import Attachment, Incoming
from runner.core import clock
from runner.core.ids import content_digest, digest
from runner.core.secrets import Redactor
from runner.core.text import clip, plural
from runner.git.tree import Tree
from runner.state.records import adapter
from runner.state.store import Store, Transaction

INBOX, SEEN, CURSORS = "channels/inbox", "channels/seen", "channels/cursors"
MAX_WAITING = 1000  # in one channel
MAX_TEXT_CHARS, MAX_SUBJECT_CHARS, MAX_DATA_BYTES, MAX_FOLLOWS = 30_000, 1000, 30_000, 100


@dataclass(frozen=True)
class Waiting:
    channel: str
    key: str
    stored_at: str
    message: Incoming  # without its attachments
    attached: list[str] = field(default_factory=list)  # their names

    @property
    def path(self) -> str:
        return f"{INBOX}/{self.channel}/{self.key}.json"

    @property
    def ref(self) -> str:
        """Has the attachments, which may be too large for the state branch."""
        return f"refs/runner/inbox/{self.key}"

    @property
    def written_at(self) -> str:
        return min(self.message.at or self.stored_at, self.stored_at)

    def attachments(self, store: Store) -> list[Attachment]:
        """Raises LookupError if one is gone."""
        tree = store.attachment(self.ref) if self.attached else None
        contents = tree.read(tree.entries()) if tree else {}
        return [Attachment(name, contents[str(index)]) for index, name in enumerate(self.attached)]


def key_of(channel: str, message_id: str) -> str:
    return digest([channel, message_id])[-24:]


def mark_path(channel: str, message_id: str) -> str:
    key = key_of(channel, message_id)
    return f"{SEEN}/{key[:2]}/{key[2:4]}/{key}"


def mark_of(message: Incoming) -> bytes:
    """The same for a retry, whose bytes and time may differ."""
    files = [(each.name, content_digest(each.content)) for each in message.attachments]
    said = [message.sender, message.subject, message.text, message.follows, message.data, files]
    return f"{digest(said)[-16:]}\n".encode()


def count(state: Tree, channel: str) -> int:
    return len(state.entries(f"{INBOX}/{channel}"))


def storing(
    channel: str, kept: Iterable[Incoming], passed_over: Iterable[Incoming], redactor: Redactor
) -> Transaction:
    """Of messages that have no mark yet. Those that are passed over leave only that."""
    kept, now = list(kept), clock.later(0)
    marks = {mark_path(channel, each.id): mark_of(each) for each in (*kept, *passed_over)}
    files, attachments = dict(marks), {}
    for index, message in enumerate(kept):
        message = _within_limits(_redacted(message, redactor))
        names, bare = [each.name for each in message.attachments], replace(message, attachments=[])
        waiting = Waiting(channel, key_of(channel, message.id), clock.later(index / 1000, now), bare, names)
        files[waiting.path] = orjson.dumps(waiting, option=orjson.OPT_APPEND_NEWLINE)
        if names:
            attachments[waiting.ref] = {str(at): each.content for at, each in enumerate(message.attachments)}
    return Transaction(
        f"Channel/{channel}: {plural(len(marks), 'message')} came", dict.fromkeys(marks), files, attachments
    )


def read(state: Tree) -> tuple[list[Waiting], list[str]]:
    """Oldest first, and the paths of those that cannot be read."""
    sound, damaged = [], []
    for path, content in state.read(state.walk(INBOX)).items():
        try:
            waiting: Waiting | None = adapter(Waiting).validate_json(content)
        except ValueError:
            waiting = None
        if waiting and waiting.path == path:
            sound.append(waiting)
        else:
            damaged.append(path)
    return sorted(sound, key=lambda each: (each.written_at, each.stored_at)), damaged


def removing(state: Tree, messages: Iterable[Waiting], why: str) -> Transaction:
    messages = list(messages)
    paths = [each.path for each in messages]
    refs = dict.fromkeys(each.ref for each in messages if each.attached)
    return Transaction(why, {path: state.oid(path) for path in paths}, dict.fromkeys(paths), refs)


def cursor_path(channel: str) -> str:
    return f"{CURSORS}/{channel}"


def cursor_of(state: Tree, channel: str) -> str | None:
    path = cursor_path(channel)
    return state.read([path]).get(path, b"").decode(errors="replace").removesuffix("\n") or None


def moving_cursor(state: Tree, channel: str, cursor: str | None) -> Transaction:
    """With None it is reset: the next poll begins with what comes from then on."""
    path, content = cursor_path(channel), None if cursor is None else f"{cursor}\n".encode()
    what = "is reset" if cursor is None else "moves on"
    return Transaction(f"Channel/{channel}: its cursor {what}", {path: state.oid(path)}, {path: content})


def _redacted(message: Incoming, redactor: Redactor) -> Incoming:
    """Before anything is cut, which could leave half a secret."""

    def hidden(content: bytes) -> bytes:
        return redactor.text(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    encoded = redactor.json(orjson.dumps(replace(message, attachments=[])))
    files = [Attachment(redactor.text(each.name), hidden(each.content)) for each in message.attachments]
    return replace(adapter(Incoming).validate_json(encoded), id=message.id, attachments=files)


def _within_limits(message: Incoming) -> Incoming:
    """What is too long for a prompt becomes an attachment."""
    data, more = orjson.dumps(message.data), []
    if len(message.text) > MAX_TEXT_CHARS:
        more.append(Attachment("message.txt", message.text.encode()))
    if len(data) > MAX_DATA_BYTES:
        more.append(Attachment("payload.json", data))
    return replace(
        message,
        text=clip(message.text, MAX_TEXT_CHARS),
        subject=clip(message.subject, MAX_SUBJECT_CHARS),
        data={} if len(data) > MAX_DATA_BYTES else message.data,
        follows=[*message.follows[:-1][:MAX_FOLLOWS], *message.follows[-1:]],
        attachments=[*more, *message.attachments],
    )
