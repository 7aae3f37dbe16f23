"""Where the channels' files are: those on the state branch, and a repository's own wording."""

from typing import Literal

from runner.core.ids import digest
from runner.state.store import View

OUTBOX, ALERTS, LOG, THREADS = "outbox", "alerts", "deliveries", "threads"
INBOX, CURSORS = "channels/inbox", "channels/cursors"
SUFFIX = ".txt.j2"  # of a template
# What failed or is uncertain lies apart, where no pass reads it.
Waiting = Literal["pending", "failed", "uncertain"]


def folder(channel: str, status: Waiting) -> str:
    return f"{OUTBOX}/{channel}/{status}"


def delivery(channel: str, id: str, status: Waiting) -> str:
    return f"{folder(channel, status)}/{digest(id)[-2:]}/{id}.json"


def standing(channel: str) -> str:
    return f"{OUTBOX}/{channel}/standing.yaml"


def is_wording(root: str, path: str) -> bool:
    return path.startswith(f"{root}templates/messages/") and path.endswith(SUFFIX)


def channels(view: View) -> list[str]:
    """Those that have, or lately had, anything in the outbox."""
    written = (path.split("/")[1] for path in view.written if path.startswith(f"{OUTBOX}/"))
    return sorted({*view.tree.entries(OUTBOX), *written})
