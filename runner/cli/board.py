"""What each run and agent is doing now, and what it has cost, below the milestones that scroll by."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from runner.cli import output
from runner.core.text import dollars
from runner.history import narration
from runner.run import events
from runner.run.events import Event
from runner.run.state import RunState

_PASSING = (events.ModelReplied, events.ToolFinished, events.TaskNudged, events.TaskContinued)


class Board:
    def __init__(self) -> None:
        self._runs: dict[str, RunState] = {}
        self._doing: dict[str, dict[str, tuple[str, str]]] = {}  # by run and task: who, and what
        self._spinner = Spinner("dots", style="cyan")
        self._console = output.console(stderr=True)
        self._live = Live(
            console=self._console,
            get_renderable=self._draw,
            transient=True,
            refresh_per_second=8,
            redirect_stdout=sys.stdout.isatty(),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._live.stop()
        try:
            yield
        finally:
            self._live.start()

    def event(self, state: RunState, event: Event) -> None:
        self._live.start()  # only now, so that an idle pass leaves the terminal alone
        said, doing = narration.describe(event), self._doing.setdefault(state.id, {})
        self._runs[state.id] = state
        if event.task and not state.tasks[event.task].finished:
            doing[event.task] = narration.speaker(event), said or doing.get(event.task, ("", "thinks"))[1]
        elif event.task:
            doing.pop(event.task, None)
        if isinstance(event.data, events.RunPaused | events.RunFinished):
            del self._runs[state.id], self._doing[state.id]
        if said and not isinstance(event.data, _PASSING):
            who = narration.speaker(event)
            parts = [(state.id, "bold"), (f" {who}" if who else "", "cyan"), (f" {said}", _style(event))]
            self._console.print(Text.assemble(*parts))

    def notice(self, text: str) -> None:
        self._console.print(Text(output.harmless(text), "yellow"))

    def _draw(self) -> RenderableType:
        """Runs in Rich's own thread, so it works on copies."""
        board = Table.grid(padding=(0, 1))
        for _ in range(3):
            board.add_column(no_wrap=True)
        for state in list(self._runs.values())[: self._console.height]:
            if state.is_held:
                stage = f"round {len(state.rounds)}" if state.rounds else "setting up"
                spent = f"{stage}, {state.ledger.spent.tokens:,} tokens, {dollars(state.ledger.usd)}"
                board.add_row(self._spinner, Text(state.id, "bold"), Text(spent, "dim"))
                for who, what in list(self._doing.get(state.id, {}).values()):
                    room = max(10, self._console.width - 45)
                    board.add_row("", Text(f"  {who}", "cyan"), Text(what[:room]))
        return board


def _style(event: Event) -> str:
    if isinstance(event.data, events.CommandRan):
        return "green" if event.data.passed else "red"
    return output.PHASE_STYLES.get(getattr(event.data, "phase", ""), "")
