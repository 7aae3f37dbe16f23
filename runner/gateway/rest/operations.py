from fastapi import APIRouter, Request

from runner.api.service import operations
from runner.gateway.rest.routing import needs, of
from runner.shapes.operations import Operations, Revision, Woken

router = APIRouter(tags=["operations"])


@router.get("/revision", **needs("read"))
async def get_revision(request: Request) -> Revision:
    """The revision of the specs that is applied, against the one that is desired."""
    return await operations.revision(*of(request))


@router.get("/operations", **needs("operations"))
async def get_operations(request: Request) -> Operations:
    """How the server, its reconciler and the unfinished runs stand."""
    return await operations.snapshot(*of(request))


@router.post("/reconcile", **needs("reconcile", 202))
async def reconcile(request: Request) -> Woken:
    """Make a pass now. It takes a server that was started with `--reconcile`."""
    return await operations.reconcile(*of(request))
