from fastapi import APIRouter, Request

from runner.gateway.rest.routing import needs, of
from runner.shapes.base import Identity

router = APIRouter(tags=["identity"])


@router.get("/identity", **needs(None))
async def get_identity(request: Request) -> Identity:
    """Who the token stands for, and what it may do."""
    service, caller = of(request)
    return await service.identity(caller)
