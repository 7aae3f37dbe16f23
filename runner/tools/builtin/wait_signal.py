import orjson

from runner.core import clock
from runner.models.messages import Json, ToolSchema
from runner.run import events
from runner.run.halts import Postponed
from runner.run.state import NEEDS_SIGNAL
from runner.tools.desk import TaskDesk
from runner.tools.schematic import Schematic
from runner.tools.tool import ToolError

NAME = "wait_signal"
_DESCRIPTION = "Wait until an outside system sends a signal, and get its JSON. One that came early is kept."


class WaitSignal(Schematic):
    def __init__(self, keys: list[str], patience: float) -> None:
        parameters = {
            "type": "object",
            "properties": {"key": {"type": "string", "enum": keys}},
            "required": ["key"],
        }
        super().__init__(ToolSchema(NAME, _DESCRIPTION, parameters), "read", "built_in")
        self._patience = patience

    async def call(self, desk: TaskDesk, arguments: Json) -> str:
        run, key = desk.shell.run, arguments["key"]
        if signal := run.state.mail.signals.get(key):
            return orjson.dumps(signal.value).decode()
        if key not in run.state.mail.awaited:
            run.emit(events.SignalAwaited(key, clock.later(self._patience)), desk.task.id)
        if (until := run.state.mail.awaited[key]) <= clock.later(0):
            raise ToolError(
                f"No signal {key} came by {until}. End by saying so, unless you can do without it."
            )
        if desk.task.heard < len(run.state.mail.messages):
            return f"No signal yet, but a message has come. Call {NAME} again if you still need the signal."
        message = f"Waits until {until} for `runner signal {run.id} {key} JSON`."
        raise Postponed(events.RunPaused("Waiting", NEEDS_SIGNAL, message, wake_at=until))
