"""Orders and messages for a run."""

from runner.api import controlling
from runner.api.service.acting import Act, accepted
from runner.api.service.callers import Caller
from runner.api.service.service import Service
from runner.reconcile.site import Site
from runner.shapes.base import Accepted
from runner.shapes.runs import Message, Order


async def order(
    service: Service, caller: Caller, run: str, verb: controlling.Verb, given: Order, key: str | None
) -> Accepted:
    def do(site: Site) -> None:
        controlling.order(site, run, verb, given.reason)

    await service.run(caller, run, "submit", "own")
    return accepted(await Act(service, caller, key, verb, given.model_dump(), run).as_command(do))


async def message(service: Service, caller: Caller, run: str, given: Message, key: str | None) -> Accepted:
    def do(site: Site) -> None:
        controlling.message(site, run, given.text)

    await service.run(caller, run, "submit", "own")
    return accepted(await Act(service, caller, key, "message", given.model_dump(), run).as_command(do))
