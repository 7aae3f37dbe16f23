from fastapi import APIRouter, Request

from runner.api.service import approvals
from runner.gateway.rest.routing import Key, needs, of
from runner.shapes.approvals import Approval, Decision
from runner.shapes.base import Accepted, Id, Page

router = APIRouter(prefix="/approvals", tags=["approvals"])


@router.get("", **needs("read"))
async def list_approvals(request: Request, run: Id | None = None) -> Page[Approval]:
    """What waits for a person."""
    return Page(items=await approvals.pending(*of(request), run))


@router.post("/{id}/decision", **needs("approve", 202))
async def decide(request: Request, id: Id, given: Decision, key: Key = None) -> Accepted:
    """Approve, reject or answer."""
    return await approvals.decide(*of(request), id, given, key)
