from fastapi import APIRouter, Request

from runner.api.service import delegating
from runner.gateway.rest.routing import Key, needs, of
from runner.shapes.authority import Delegation, NewDelegation
from runner.shapes.base import Accepted, Id, Limit, Page

router = APIRouter(prefix="/runs/{run}/delegations", tags=["delegations"])


@router.post("", **needs("submit", 201))
async def delegate(request: Request, run: Id, given: NewDelegation, key: Key = None) -> Delegation:
    """Let another principal read or approve a run of yours, for up to 168 hours."""
    return await delegating.delegate(*of(request), run, given, key)


@router.get("", **needs("read"))
async def list_delegations(
    request: Request, run: Id, limit: Limit = 50, cursor: str | None = None
) -> Page[Delegation]:
    """Those in force, oldest first. A delegate sees only its own."""
    return await delegating.listed(*of(request), run, limit, cursor)


@router.delete("/{id}", **needs("submit"))
async def revoke_delegation(request: Request, run: Id, id: Id, key: Key = None) -> Accepted:
    """End a delegation now."""
    return await delegating.revoke(*of(request), run, id, key)
