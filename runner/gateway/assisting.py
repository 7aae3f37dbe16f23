"""What the fronts for outside assistants share."""

import asyncio
import traceback
from importlib import import_module

from starlette.types import ASGIApp, Receive, Scope, Send

from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.core.text import one_line
from runner.shapes.approvals import Approval
from runner.shapes.runs import LogLine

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


def has_voted(caller: Caller, asked: Approval) -> bool:
    return any(caller.is_called(each.principal) for each in asked.votes)


def in_words(line: LogLine, width: int) -> str:
    return one_line(f"{line.speaker}: {line.text}" if line.speaker else line.text, width)


def refusal_of(service: Service, what: str, error: Exception) -> Refusal:
    """What may name a path or an address goes to the log alone."""
    refusal = Refusal.of(error)
    if refusal is not error and refusal.code in ("internal", "unavailable"):
        said = "".join(traceback.format_exception(error)) if refusal.code == "internal" else error
        service.log(f"error: {what}: {said}")
    return refusal
