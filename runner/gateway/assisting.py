"""What the fronts for outside assistants share."""

import asyncio
from importlib import import_module

from starlette.types import ASGIApp, Receive, Scope, Send

from runner.api.service import approvals
from runner.api.service.callers import Caller
from runner.api.service.service import Service
from runner.core.text import one_line
from runner.shapes.approvals import Approval
from runner.shapes.runs import LogLine, Run

# What is at stake in a request of each type.
STAKES = {
    "action": "An agent wants to do this, maybe for good.",
    "budget": "Approving lets it spend up to the new ceiling.",
    "effect": "Nobody knows whether this took place. Have the user find out; do not guess.",
}


class Lazy:
    """A module's `Endpoint`. An SDK takes half a second to import, so that waits for the first request."""

    def __init__(self, service: Service, module: str) -> None:
        self._service, self._module = service, module
        self._endpoint: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._endpoint:
            module = await asyncio.to_thread(import_module, self._module)
            self._endpoint = self._endpoint or module.Endpoint(self._service)
        await self._endpoint(scope, receive, send)


def is_for(caller: Caller, asked: Approval) -> bool:
    return asked.may_decide and not has_voted(caller, asked)


def is_current(asked: Approval, phase: str) -> bool:
    """After a message a run goes on, and its old plan is open only until the lead hears of that."""
    return asked.type != "plan" or phase not in ("Pending", "Running")


async def open_requests(service: Service, caller: Caller, run: Run) -> list[Approval]:
    asked = await approvals.pending(service, caller, run.id) if run.waits_for and not run.finished_at else []
    return [each for each in asked if each.id in run.waits_for and is_current(each, run.phase)]


def has_voted(caller: Caller, asked: Approval) -> bool:
    return any(caller.is_called(each.principal) for each in asked.votes)


def in_words(line: LogLine, width: int) -> str:
    return one_line(f"{line.speaker}: {line.text}" if line.speaker else line.text, width)
