"""The marks that tell a repeat. They lie by day and go after a week, which no service retries for."""

from runner.channels.messages import Incoming
from runner.core import clock
from runner.core.ids import content_digest, digest
from runner.git.tree import Tree
from runner.state.store import Transaction

SEEN = "channels/seen"
KEPT_DAYS = 7


def key_of(channel: str, message: Incoming) -> str:
    """A mail's writer chooses its id, and must not be able to pass it off as another's."""
    return digest([channel, message.id, message.sender, bool(message.ignored)])[-24:]


def mark_of(message: Incoming) -> bytes:
    """The same for a retry, whose bytes and time may differ."""
    files = [(each.name, content_digest(each.content)) for each in message.attachments]
    said = [message.subject, message.text, message.follows, message.data, files]
    return f"{digest(said)[-16:]}\n".encode()


def earlier(state: Tree, channel: str, message: Incoming) -> bytes | None:
    key = key_of(channel, message)
    return next(iter(state.read(_path(day, channel, key) for day in _days()).values()), None)


def count_today(state: Tree, channel: str) -> int:
    folder = f"{SEEN}/{clock.today()}/{channel}"
    return sum(len(state.entries(f"{folder}/{shard}")) for shard in state.entries(folder))


def marking(state: Tree, channel: str, message: Incoming) -> Transaction:
    """It lands only once, also where a rival's clock shows another day."""
    key, days = key_of(channel, message), _days()
    marks = {_path(day, channel, key): mark_of(message) if day == days[1] else None for day in days}
    old = dict.fromkeys(expired(state))
    return Transaction(f"Channel/{channel}: a message came", dict.fromkeys(marks), marks | old)


def expired(state: Tree) -> list[str]:
    oldest = _days()[-1]
    return [f"{SEEN}/{day}" for day in state.entries(SEEN) if day < oldest]


def _days() -> list[str]:
    """From tomorrow back."""
    now = clock.later(0)
    return [clock.later(-86400 * age, now)[:10] for age in range(-1, KEPT_DAYS + 1)]


def _path(day: str, channel: str, key: str) -> str:
    return f"{SEEN}/{day}/{channel}/{key[0]}/{key}"
