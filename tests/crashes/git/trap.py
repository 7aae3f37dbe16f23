"""Is loaded into a pass, and sends it a real signal at an exact stage of a git operation.

The stages lie microseconds apart, so nobody outside could aim at them.
"""

import asyncio
import json
import os
import signal
import time
from dataclasses import replace
from pathlib import Path

from runner.run import effects, events
from runner.run.context import Run

AFTER = {
    events.EffectIntended: "intent written",
    events.EffectStarted: "started",
    events.GitChanged: "change written",
    events.EffectSettled: "receipt written",
    events.ToolFinished: "result written",
}
INTO_A_COMMAND_SECONDS = 0.1


class Trap:
    def __init__(self, file):
        self._file, self._aim, self._is_due = file, json.loads(file.read_text()), False

    def at(self, stage):
        if not (self._is_due and stage == self._aim["stage"] and self._file.exists()):
            return
        self._file.unlink()
        if self._aim["way"] == "stall":
            while not self._file.with_name("wake").exists():
                time.sleep(0.05)
        else:
            os.kill(os.getpid(), signal.SIGINT if self._aim["way"] == "ctrl-c" else signal.SIGKILL)

    def emit(self, real, run, data, *more, **options):
        if isinstance(data, events.EffectIntended):
            self._follow(data.arguments)
        elif isinstance(data, events.Decided):
            self._follow(run.state.requests[data.id].asked.subject.get("arguments", {}))
        elif isinstance(data, events.EffectStarted):
            self.at("intent pushed")
        real(run, data, *more, **options)
        self.at("approved" if isinstance(data, events.Decided) else AFTER.get(type(data)))
        if isinstance(data, events.GitChanged) and not data.receipt:
            asyncio.get_running_loop().call_later(INTO_A_COMMAND_SECONDS, self.at, "in a recipe")

    async def carry_out(self, real, run, wish, intent):
        async def start(*given):
            receipt = await wish.start(*given)
            if self._is_due and self._aim["stage"] == "change pushed":
                await run.sync()  # as the renewal of a lease may
                self.at("change pushed")
            return receipt

        await real(run, replace(wish, start=start), intent)

    def _follow(self, arguments):
        self._is_due = arguments.get("operation") == self._aim["operation"]


if (aim := Path(__file__).with_name("aim")).exists():
    trap, emit, carry_out = Trap(aim), Run.emit, effects._carry_out
    Run.emit = lambda *given, **options: trap.emit(emit, *given, **options)
    effects._carry_out = lambda *given: trap.carry_out(carry_out, *given)
