"""How a pass tells its front what is going on."""

from typing import Protocol

from runner.run.events import Event
from runner.run.state import RunState


class Progress(Protocol):
    def event(self, state: RunState, event: Event) -> None: ...

    def notice(self, text: str) -> None: ...


class Silence:
    def event(self, state: RunState, event: Event) -> None: ...

    def notice(self, text: str) -> None: ...
