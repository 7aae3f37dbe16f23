"""Tells a person which deliveries wait, and why. It counts files, and reads only each channel's standing."""

from collections.abc import Iterator
from typing import NamedTuple

from runner.channels import outbox
from runner.core.text import plural
from runner.state.store import View


class Trouble(NamedTuple):
    channel: str
    reason: str
    message: str

    @property
    def is_stuck(self) -> bool:
        return self.reason != "Queued"

    def __str__(self) -> str:
        return f"Channel {self.channel}: {self.message}"


def troubles(view: View) -> Iterator[Trouble]:
    """Of each channel, the gravest first."""
    for name, standing in outbox.standings(view).items():
        if count := len(outbox.paths(view, name, "uncertain")):
            advice = "Find out, and then use `runner channels resolve` or `retry`."
            yield Trouble(name, "Uncertain", f"{plural(count, 'message')} may have been sent. {advice}")
        if count := len(outbox.paths(view, name, "failed")):
            advice = "Mend the cause, and run `runner channels retry`."
            yield Trouble(name, "Failed", f"It gave up on {plural(count, 'message')}. {advice}")
        waiting = plural(count := len(outbox.paths(view, name, "pending")), "message")
        if standing.is_paused:
            advice = "Change its spec, or run `runner channels resume`."
            yield Trouble(name, "Paused", f"It is paused with {waiting}, since {standing.reason}. {advice}")
        elif count and standing.retry_at:
            outlook = f"The next try is after {standing.retry_at}."
            yield Trouble(name, "BackingOff", f"It holds {waiting}, since {standing.reason}. {outlook}")
        elif count:
            yield Trouble(name, "Queued", f"It has {waiting} to send.")
