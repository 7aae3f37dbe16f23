"""Progress on stderr: plain lines for a log, a live board for a terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from runner.cli import output
from runner.history import narration
from runner.reconcile.progress import Progress
from runner.run.events import Event
from runner.run.state import RunState


class Lines:
    def event(self, state: RunState, event: Event) -> None:
        if said := narration.describe(event):
            self.notice(line(state.id, event, said))

    def notice(self, text: str) -> None:
        output.note(text)


def line(run: str, event: Event, said: str) -> str:
    return " ".join(filter(None, [event.time[11:19], run, narration.speaker(event), said]))


@contextmanager
def shown() -> Iterator[Progress]:
    if not sys.stderr.isatty() or os.environ.get("CI") or os.environ.get("TERM") == "dumb":
        yield Lines()
        return
    from runner.cli.board import Board

    with Board() as board:
        yield board
