"""Which run a message belongs to, so that a reply to it finds that run, and the request that was shown."""

from collections.abc import Sequence
from dataclasses import dataclass

from runner.channels.layout import THREADS
from runner.core.ids import digest
from runner.git.tree import Tree
from runner.state import records


@dataclass(frozen=True)
class Thread:
    run: str
    request: str | None = None  # that the message asked
    is_cut: bool = False  # the message did not show all of that request
    at: str = ""  # when the runner began to send it


def path_of(channel: str, message: str) -> str:
    """A service's id may hold any character."""
    name = digest([channel, message.encode(errors="backslashreplace").decode()])[-24:]
    return f"{THREADS}/{name[:2]}/{name[2:4]}/{name}.yaml"


def files_of(channel: str, message: str, thread: Thread) -> dict[str, bytes]:
    return {path_of(channel, message): records.encode(thread)}


def find(state: Tree, channel: str, follows: Sequence[str]) -> Thread | None:
    """Of the first of these messages that is known."""
    found = state.read(paths := [path_of(channel, each) for each in follows])
    return next((records.decode(Thread, path, found[path]) for path in paths if path in found), None)


def asking(request: str) -> str:
    """Stands for the message that asked it, where a reply names only the start of its thread."""
    return f"request {request}"
