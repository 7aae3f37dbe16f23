"""What is stored of the messages that come, by a hook or a poll. Strangers and floods leave little."""

from runner.channels import ignoring, inbox, marks, threads
from runner.channels.messages import Incoming
from runner.channels.services.adapter import Polled
from runner.core import clock
from runner.core.secrets import Redactor
from runner.reconcile.world import World
from runner.run import senders
from runner.state.store import Transaction

# For each channel. Replies have twice as much room, so that a flood keeps no answer out.
MAX_WAITING, MAX_A_DAY = 500, 5000
FULL = "too many messages wait, or have come today"
UNKNOWN = "no Trigger or Policy names its sender"


class Arrivals:
    """On one channel, as of one world."""

    def __init__(self, world: World, channel: str, redactor: Redactor) -> None:
        self._world, self._channel, self._redactor = world, channel, redactor
        self._waiting, self._today = (
            inbox.count(world.state, channel),
            marks.count_today(world.state, channel),
        )
        self._now = clock.later(0)
        self.kept: dict[str, Transaction] = {}  # by key
        self.ignored: list[ignoring.Ignored] = []

    def is_chatter(self, message: Incoming) -> bool:
        """What people say to each other is not stored at all. A waiting message may begin its thread."""
        return not (message.is_addressed or self._is_reply(message) or self._follows_waiting(message))

    def obstacle(self, message: Incoming) -> str:
        catalog = self._world.catalog
        if message.ignored:
            return message.ignored
        if not (senders.is_known(catalog, self._channel, message.sender) or senders.are_in_doubt(catalog)):
            return UNKNOWN
        share = max(
            (self._waiting + len(self.kept)) / MAX_WAITING, (self._today + len(self.kept)) / MAX_A_DAY
        )
        return FULL if share >= 1 and (share >= 2 or not self._is_reply(message)) else ""

    @property
    def has_room_for_strangers(self) -> bool:
        return self._today < MAX_A_DAY // 2

    def keep(self, message: Incoming) -> None:
        now = clock.later(len(self.kept) / 1000, self._now)
        storing = inbox.storing(self._channel, message, now, self._redactor)
        marking = marks.marking(self._world.state, self._channel, message)
        self.kept.setdefault(marks.key_of(self._channel, message), marking.plus(storing))

    def ignore(self, message: Incoming, why: str) -> None:
        self.ignored.append(ignoring.entry_of(self._channel, message, why, self._redactor))

    def beside(self, transaction: Transaction) -> Transaction:
        return transaction.plus(*self.kept.values()).writing(
            ignoring.files_of(self._world.state, self.ignored)
        )

    def _follows_waiting(self, message: Incoming) -> bool:
        waiting = inbox.read(self._world.state, self._channel)[0] if message.follows else []
        return any(each.message.id in message.follows for each in waiting)

    def _is_reply(self, message: Incoming) -> bool:
        paths = (threads.path_of(self._channel, each) for each in message.follows[: inbox.MAX_FOLLOWS])
        return any(map(self._world.state.entry, paths))


def storing(world: World, channel: str, polled: Polled, arrivals: Arrivals) -> Transaction:
    """What is ignored needs no mark, since the cursor has passed it."""
    for message in polled.messages:
        if earlier := marks.earlier(world.state, channel, message):
            if earlier != marks.mark_of(message):
                arrivals.ignore(message, "another message had its id")
        elif why := arrivals.obstacle(message):
            arrivals.ignore(message, why)
        else:
            arrivals.keep(message)
    return arrivals.beside(inbox.moving_cursor(world.state, channel, polled.cursor))
