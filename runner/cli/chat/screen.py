"""Shows a turn: the agent's words on stdout as they come, and what it does on stderr."""

import sys
import termios
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from runner.api.reach import Reach
from runner.cli import asking, output, progress, trusting
from runner.cli.chat.keyboard import interruptible
from runner.core.text import one_line
from runner.history import narration
from runner.run import events
from runner.run.events import Event
from runner.run.state import RunState

_WAITING, _ERASE = "\x1b[2m…\x1b[0m", "\r\x1b[K"
_WORTH_A_LINE = (
    *(events.ToolFinished, events.ModelFailed, events.SetupRan, events.TaskNudged),
    *(events.OutputDropped, events.TurnsDropped, events.SummaryAsked),
)


class Screen:
    def __init__(self, *, speaks: bool = True) -> None:
        """Without `speaks`, stdout is left to a result."""
        self.is_stopping = False
        self._speaks = speaks
        self._is_muted = False
        self._shown = ""  # of the reply that is coming
        self._is_waiting = False
        self._said_once: set[str] = set()
        self._errors = output.console(stderr=True)

    def text(self, piece: str) -> None:
        # A job's log takes commands by the line, so there a reply is made harmless as a whole.
        if self._speaks and not (self._is_muted or output.in_github_actions()):
            self._write(piece)

    def event(self, state: RunState, event: Event) -> None:
        match data := event.data:
            case events.RunClaimed():
                self.is_stopping = False
            case events.ModelRequested():
                self._is_muted = state.tasks[event.task or ""].is_summing_up
                self._is_waiting = self._errors.is_terminal and not self._errors.is_dumb_terminal
                output.write(_WAITING * self._is_waiting, sys.stderr)
            case events.ModelReplied(reply=reply) if not self._is_muted:
                if self._speaks and not self._shown:
                    self._write(reply.text)
                self._end_line()
                for call in (call for call in reply.calls if call.tool not in ("ask_user", "submit_review")):
                    self.aside(f"· {one_line(narration.call(call), 200)}")
            case events.Decided(source="policy" | "clock"):
                self.warn(f"Refused. {data.reason or 'It was not decided in time.'}")
            case events.Noticed():
                self.notice(data.text)
            case events.ModelFailed() if self.is_stopping:
                self._end_line()
            case _ if isinstance(data, _WORTH_A_LINE) and (said := narration.describe(event)):
                self.aside(f"  {said}")

    def decide(self, request: events.Requested) -> events.Decided | None:
        with self._asking():
            return asking.decide(request, progress.Lines())
        return None

    def confirm(self, found: list[Reach]) -> bool:
        with self._asking():
            return trusting.confirm(found)
        return False

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """Ctrl-C leaves the question open."""
        self._end_line()
        if sys.stdin.isatty():
            # What was typed before the question is no answer to it.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
        try:
            with interruptible():
                yield
        except (typer.Abort, KeyboardInterrupt):
            output.note("")

    def notice(self, text: str) -> None:
        """Each turn looks at the specs and the files again, and would say the same."""
        if text not in self._said_once:
            self._said_once.add(text)
            self.warn(text)

    def warn(self, text: str) -> None:
        self._note(text, "yellow")

    def aside(self, text: str) -> None:
        self._note(text, "dim")

    def _note(self, text: str, style: str) -> None:
        self._end_line()
        self._errors.print(output.harmless(text), style=style, soft_wrap=True)

    def _write(self, piece: str) -> None:
        self._stop_waiting()
        # A CR and its LF may come in two pieces.
        if piece := piece.replace("\r", "") if self._shown else piece.replace("\r", "").lstrip("\n"):
            output.write(output.harmless(piece))
            self._shown = piece

    def _end_line(self) -> None:
        self._stop_waiting()
        if self._shown and not self._shown.endswith("\n"):
            output.write("\n")
        self._shown = ""

    def _stop_waiting(self) -> None:
        output.write(_ERASE * self._is_waiting, sys.stderr)
        self._is_waiting = False
