from fastapi import APIRouter, Request

from runner.api.service import schedules
from runner.gateway.rest.routing import Key, needs, of
from runner.shapes.base import Id, Limit, Page
from runner.shapes.history import Schedule, Triggered

router = APIRouter(prefix="/schedules", tags=["schedules"])


@router.get("", **needs("read"))
async def list_schedules(request: Request, limit: Limit = 50, cursor: str | None = None) -> Page[Schedule]:
    """Those whose missions the token names."""
    return await schedules.listed(*of(request), limit, cursor)


@router.get("/{name}", **needs("read"))
async def get_schedule(request: Request, name: Id, slots: Limit = 3) -> Schedule:
    """One Schedule, with that many of its coming slots."""
    return await schedules.one(*of(request), name, slots)


@router.post("/{name}/run", **needs("reconcile", 202))
async def run_schedule(request: Request, name: Id, key: Key = None) -> Triggered:
    """Run it now. Its next slot comes as it would have."""
    return await schedules.run_now(*of(request), name, key)
