"""Where the outbox's files are on the state branch."""

from typing import Literal

from runner.core.ids import digest
from runner.state.store import View

OUTBOX, ALERTS, LOG = "outbox", "alerts", "deliveries"
# What failed or is uncertain lies apart, where no pass reads it.
Waiting = Literal["pending", "failed", "uncertain"]


def folder(channel: str, status: Waiting) -> str:
    return f"{OUTBOX}/{channel}/{status}"


def delivery(channel: str, id: str, status: Waiting) -> str:
    return f"{folder(channel, status)}/{digest(id)[-2:]}/{id}.json"


def standing(channel: str) -> str:
    return f"{OUTBOX}/{channel}/standing.yaml"


def channels(view: View) -> list[str]:
    """Those that have, or lately had, anything in the outbox."""
    written = (path.split("/")[1] for path in view.written if path.startswith(f"{OUTBOX}/"))
    return sorted({*view.tree.entries(OUTBOX), *written})
