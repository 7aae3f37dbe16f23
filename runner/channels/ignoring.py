"""The latest messages that came to nothing, each with the reason. Their texts are not kept."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import orjson

from runner.channels import marks
from runner.channels.messages import Incoming
from runner.core import clock
from runner.core.secrets import Redactor
from runner.core.text import one_line
from runner.git.tree import Tree
from runner.state.records import adapter

IGNORED = "channels/ignored"
KEPT = 200  # for each channel


@dataclass(frozen=True)
class Ignored:
    channel: str
    key: str
    at: str
    sender: str
    subject: str
    why: str

    def __str__(self) -> str:
        origin = f" from {self.sender}" if self.sender else ""
        return f"Channel/{self.channel} ignores a message{origin}: {self.why}."


def entry_of(channel: str, message: Incoming, why: str, redactor: Redactor) -> Ignored:
    texts = (
        one_line(redactor.text(each), 300) for each in (message.sender, message.subject, why.rstrip("."))
    )
    return Ignored(channel, marks.key_of(channel, message), clock.later(0), *texts)


def files_of(state: Tree, entries: Sequence[Ignored]) -> dict[str, bytes | None]:
    """They push the oldest out. Each has a file of its own, so that no two writers conflict."""
    files: dict[str, bytes | None] = {}
    for channel in {each.channel for each in entries}:
        new = {_path(each): each for each in entries if each.channel == channel}
        paths = sorted({*state.walk(f"{IGNORED}/{channel}"), *new})
        files |= {path: None for path in paths[:-KEPT] if path not in new}
        files |= {path: orjson.dumps(new[path]) + b"\n" for path in paths[-KEPT:] if path in new}
    return files


def read(state: Tree, channel: str | None = None) -> list[Ignored]:
    """Newest first."""
    entries = []
    for content in state.read(state.walk(f"{IGNORED}/{channel}" if channel else IGNORED)).values():
        with suppress(ValueError):
            entries.append(adapter(Ignored).validate_json(content))
    return sorted(entries, key=lambda each: each.at, reverse=True)


def older(state: Tree, time: str) -> list[str]:
    """The paths of those from before then."""
    return [path for path in state.walk(IGNORED) if path.rpartition("/")[2] < time.replace(":", "")]


def _path(entry: Ignored) -> str:
    return f"{IGNORED}/{entry.channel}/{entry.at.replace(':', '')}-{entry.key}.json"
