"""What a service must do for the outbox and the inbox. It keeps no state, and tries nothing twice."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from runner.channels.messages import Incoming, Outgoing, Sent
from runner.channels.wording import Wording
from runner.core.errors import RunnerError
from runner.spec.kinds import Channel, Secret


class NotSent(Exception):
    """It certainly did not arrive. After any other exception, it may have."""

    def __init__(
        self, why: str, *, is_final: bool = False, is_gone: bool = False, retry_after: float | None = None
    ) -> None:
        """`is_final`: the service objects to this very message. `is_gone`: it will take none any more."""
        super().__init__(why)
        self.is_final, self.is_gone, self.retry_after = is_final, is_gone, retry_after


class MaybeSent(Exception):
    """Nothing shows whether it arrived. Unlike that of other exceptions, its text is safe to store."""

    def __init__(self, why: str, *, retry_after: float | None = None) -> None:
        super().__init__(why)
        self.retry_after = retry_after


class Forged(Exception):
    """A request does not prove that it comes from the service, and now."""


@dataclass(frozen=True)
class Received:
    messages: list[Incoming] = field(default_factory=list)
    answer: dict[str, str] | None = None  # the body that the service expects, as for a challenge


@dataclass(frozen=True)
class Polled:
    messages: list[Incoming]
    cursor: str
    has_more: bool = False


class Adapter:
    is_idempotent = False  # whether a receiver can tell a repeat by its id
    at_once = 1  # how many sends may be under way
    patience: float = 30  # the seconds after which a send is cut off
    answers_within: float = 2.5  # seconds, for a request; Slack and Feishu wait for 3
    accepted = 202  # the status that acknowledges a request

    def __init__(self, name: str, channel: Channel, wording: Wording | None = None) -> None:
        self.name, self.channel, self.wording = name, channel, wording or Wording()

    @property
    def secrets_to_send(self) -> list[Secret]:
        return []

    @property
    def secrets_to_receive(self) -> list[Secret]:
        return []

    def id_of(self, message: Outgoing) -> str:
        """What `Sent.id` will be, if that is known. A reply to an uncertain message then finds its run."""
        return ""

    def cuts(self, message: Outgoing) -> bool:
        """Whether it is a request that would not be shown whole, so that no reply may approve it."""
        return False

    async def send(self, message: Outgoing) -> Sent:
        raise NotImplementedError

    async def receive(self, headers: Mapping[str, str], body: bytes) -> Received:
        """Raises `Forged`, or ValueError for a body that makes no sense. Header names are in lower case."""
        raise Forged("This channel takes no requests.")

    async def poll(self, cursor: str | None) -> Polled:
        """Without a cursor it gives no messages, only the cursor for what comes from now on."""
        raise RunnerError(f"The channel {self.name} is not polled.")

    async def close(self) -> None:
        """Ends the connections that its sends shared."""
