"""An owner lets another read or approve one run, for a while."""

from runner.api.service.acting import Act, accepted
from runner.api.service.callers import Caller
from runner.api.service.paging import page
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.run import delegations
from runner.run.deeds import Deed
from runner.shapes.authority import Delegation, NewDelegation
from runner.shapes.base import Accepted, Page
from runner.state.store import Transaction

MOST_FOR_A_RUN = 50


async def delegate(
    service: Service, caller: Caller, run: str, given: NewDelegation, key: str | None
) -> Delegation:
    def make(snapshot: Snapshot, deed: Deed) -> Transaction:
        if len(snapshot.delegations_of(run)) >= MOST_FOR_A_RUN:
            raise Refusal("conflict", f"{run} has {MOST_FOR_A_RUN} delegations already.", "Revoke one.")
        files = delegations.sweeping(snapshot.world.state) | {delegations.path_of(deed): deed.encode()}
        return Transaction(f"{caller.principal} delegates {run}", {}, files)

    await service.run(caller, run, "submit", "own")
    asked = given.model_dump()
    return _shape(await Act(service, caller, key, delegations.GRANT, asked, run, asked).in_transaction(make))


async def listed(
    service: Service, caller: Caller, run: str, limit: int = 50, cursor: str | None = None
) -> Page[Delegation]:
    """A delegate sees only its own."""
    snapshot, summary = await service.run(caller, run)
    is_owner = snapshot.may(caller, "own", summary)
    found = (each for each in snapshot.delegations_of(run) if is_owner or caller.is_called(each.facts["to"]))
    return page(map(_shape, found), lambda each: f"{each.at} {each.id}", limit, cursor)


async def revoke(service: Service, caller: Caller, run: str, id: str, key: str | None) -> Accepted:
    def make(snapshot: Snapshot, deed: Deed) -> Transaction:
        paths = [delegations.path_of(each) for each in snapshot.delegations_of(run) if each.id == id]
        if not paths:
            raise Refusal("not_found", f"{run} has no delegation {id!r}.", "It may have ended.")
        return Transaction(f"{caller.principal} revokes a delegation of {run}", {}, dict.fromkeys(paths))

    await service.run(caller, run, "submit", "own")
    act = Act(service, caller, key, delegations.REVOKE, id, run, {"delegation": id})
    return accepted(await act.in_transaction(make))


def _shape(deed: Deed) -> Delegation:
    about = {"id": deed.id, "run": deed.run, "by": deed.principal, "at": deed.at}
    return Delegation.model_validate(deed.facts | about | {"until": delegations.ends(deed)})
