"""The requests that wait for a caller, and a caller's vote on one."""

from runner.api import deciding
from runner.api.service.acting import Act, accepted
from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal, refusing
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.reconcile import votes
from runner.run import layout
from runner.run.deeds import Deed
from runner.shapes.approvals import Approval, Decision
from runner.shapes.base import Accepted
from runner.state.store import Transaction


async def pending(service: Service, caller: Caller, run: str | None = None) -> list[Approval]:
    caller.require("read")
    snapshot = await service.mirror.now()
    world = snapshot.world
    return [
        Approval.model_validate(vars(each) | {"digest": request.digest, "agent": request.agent})
        for each in snapshot.keep("pending", lambda: deciding.pending(world))
        if run in (None, each.run) and snapshot.may(caller, "read", world.active[each.run])
        if (request := world.requests[each.id][1])
    ]


async def decide(
    service: Service, caller: Caller, id: str, given: Decision, key: str | None, file: bytes | None = None
) -> Accepted:
    """`file` answers a request for one."""
    _, run = await service.run(caller, layout.run_of_request(id), "approve", "approve")
    said = given.model_dump(exclude_none=True)

    def make(snapshot: Snapshot, deed: Deed) -> Transaction:
        world = snapshot.world
        if id not in world.requests or id in world.decisions:
            raise Refusal("conflict", f"{id} is not pending.", "`GET /v1/approvals` lists those that are.")
        with refusing("invalid_request"):
            deciding.check(said, run.run, world.requests[id][1])
        files = {votes.path_of(id, caller.principal): deed.encode()}
        return Transaction(f"{caller.principal} decides {id}", {}, files)

    asked = next((each.digest for each in run.requests if each.id == id), None)
    facts = {"request": id, "digest": asked, "said": said}
    return accepted(
        await Act(service, caller, key, votes.ACT, [id, said], run.run, facts).in_transaction(make)
    )
