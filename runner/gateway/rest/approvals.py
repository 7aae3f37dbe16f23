from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request

from runner.api.service import approvals, decided
from runner.gateway.rest.routing import Key, needs, of
from runner.shapes.approvals import Approval, ApprovalFilter, Decision, Digest, RequestType
from runner.shapes.base import Accepted, Id, Limit, Page

router = APIRouter(prefix="/approvals", tags=["approvals"])


@router.get("", **needs("read"))
async def list_approvals(
    request: Request,
    status: Literal["waiting", "decided"] = "waiting",
    run: Id | None = None,
    type: RequestType | None = None,
    mission: Id | None = None,
    team: Id | None = None,
    may_decide: Annotated[bool | None, Query(description="Whether this caller may.")] = None,
    limit: Limit = 50,
    cursor: str | None = None,
) -> Page[Approval]:
    """What waits for a person, oldest first. Or what is decided, the newest run's first."""
    wanted = ApprovalFilter(run=run, type=type, mission=mission, team=team, may_decide=may_decide)
    listed = approvals.listed if status == "waiting" else decided.listed
    return await listed(*of(request), wanted, limit, cursor)


@router.get("/{id}", **needs("read"))
async def get_approval(request: Request, id: Id) -> Approval:
    """One request with its votes, and once it is decided, its outcome."""
    return await approvals.get(*of(request), id)


@router.post("/{id}/decision", **needs("approve", 202))
async def decide(request: Request, id: Id, given: Decision, key: Key = None) -> Accepted:
    """Approve, reject or answer. Where a Policy asks for several approvers, this is one vote."""
    return await approvals.decide(*of(request), id, given, key)


_UPLOAD = needs("approve", 202)
_UPLOAD["openapi_extra"]["requestBody"] = {
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


@router.post("/{id}/file", **_UPLOAD)
async def supply_file(request: Request, id: Id, digest: Digest | None = None, key: Key = None) -> Accepted:
    """Approve a request for a file, with the body as that file."""
    given = Decision(decision="approved", digest=digest)
    return await approvals.decide(*of(request), id, given, key, await request.body())
