"""The messages that wait for a pass, and each poll's cursor."""

from dataclasses import dataclass, field, replace

import orjson

from runner.channels import marks
from runner.channels.layout import CURSORS, INBOX
from runner.channels.messages import Attachment, Incoming
from runner.core.secrets import Redactor
from runner.core.text import clip
from runner.git.tree import Tree
from runner.state.records import adapter
from runner.state.store import Store, Transaction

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


def count(state: Tree, channel: str) -> int:
    return len(state.entries(f"{INBOX}/{channel}"))


def storing(channel: str, message: Incoming, now: str, redactor: Redactor) -> Transaction:
    """It goes with the message's mark."""
    key, message = marks.key_of(channel, message), _within_limits(_redacted(message, redactor))
    names = [each.name for each in message.attachments]
    waiting = Waiting(channel, key, now, replace(message, attachments=[]), names)
    contents = {str(index): each.content for index, each in enumerate(message.attachments)}
    files = {waiting.path: orjson.dumps(waiting, option=orjson.OPT_APPEND_NEWLINE)}
    return Transaction("", {}, files, {waiting.ref: contents} if contents else {})


def read(state: Tree, channel: str | None = None) -> tuple[list[Waiting], list[str]]:
    """Oldest first, and the paths of those that cannot be read."""
    sound, damaged = [], []
    for path, content in state.read(state.walk(f"{INBOX}/{channel}" if channel else INBOX)).items():
        try:
            waiting: Waiting | None = adapter(Waiting).validate_json(content)
        except ValueError:
            waiting = None
        if waiting and waiting.path == path:
            sound.append(waiting)
        else:
            damaged.append(path)
    return sorted(sound, key=lambda each: (each.written_at, each.stored_at)), damaged


def removing(state: Tree, waiting: Waiting) -> Transaction:
    """It goes with what the message brings about, so that happens once."""
    path, refs = waiting.path, dict.fromkeys([waiting.ref] if waiting.attached else [])
    return Transaction(
        f"Channel/{waiting.channel}: a message is read", {path: state.oid(path)}, {path: None}, refs
    )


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
    bare: Incoming = adapter(Incoming).validate_json(encoded)
    return replace(bare, id=message.id, attachments=files)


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
