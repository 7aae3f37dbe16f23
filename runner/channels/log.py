"""The deliveries that are finished. Files are only added, and no pass reads them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import orjson

from runner.channels.layout import LOG
from runner.channels.outbox import Delivery, Files
from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.ids import nonce
from runner.core.text import one_line
from runner.git.tree import Tree
from runner.state import records

MAX_LINES = 1000  # of a file
MAX_REASON_CHARS = 300
End = Literal["sent", "cancelled"]


@dataclass(frozen=True, kw_only=True)
class Finished:
    id: str
    channel: str
    event: str
    run: str | None
    status: End
    attempts: int
    queued_at: str
    finished_at: str
    reason: str
    principal: str | None  # who resolved it


def finish(ends: Sequence[tuple[Delivery, End, str]], principal: str | None = None) -> Files:
    """Moves these from the outbox to the log, each with its reason."""
    now, files = clock.later(0), dict[str, bytes | None]()
    lines = []
    for delivery, status, reason in ends:
        finished = Finished(
            id=delivery.id,
            channel=delivery.channel,
            event=delivery.message.type,
            run=delivery.message.run,
            status=status,
            attempts=delivery.attempts,
            queued_at=delivery.queued_at,
            finished_at=now,
            reason=one_line(reason, MAX_REASON_CHARS),
            principal=principal,
        )
        lines.append(orjson.dumps(finished, option=orjson.OPT_APPEND_NEWLINE))
        files[delivery.path] = None
    for start in range(0, len(lines), MAX_LINES):
        name = nonce()
        files[f"{LOG}/{now[:7]}/{now[8:10]}/{name[0]}/{name}.jsonl"] = b"".join(lines[start:][:MAX_LINES])
    return files


def read(state: Tree, folder: str = LOG) -> Iterator[Finished]:
    """`folder` may be that of a month or a day."""
    for path, content in state.read(state.walk(folder)).items():
        try:
            yield from decoded(content)
        except ValueError as error:
            raise RunnerError(f"{path} on runner/state cannot be read.", "See `runner verify`.") from error


def decoded(content: bytes) -> list[Finished]:
    found: list[Finished] = [*map(records.adapter(Finished).validate_json, content.splitlines())]
    for time in {time for each in found for time in (each.queued_at, each.finished_at)}:
        datetime.fromisoformat(time)
    return found
