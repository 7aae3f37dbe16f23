from fastapi import APIRouter, Request

from runner.api.service import sandboxes
from runner.gateway.rest.routing import Key, needs, of
from runner.shapes.base import Id, Limit, Page
from runner.shapes.runs import Order
from runner.shapes.sandboxes import Sandbox, SandboxEvidence

router = APIRouter(prefix="/sandboxes", tags=["sandboxes"])


@router.get("", **needs("read"))
async def list_sandboxes(request: Request, limit: Limit = 50, cursor: str | None = None) -> Page[Sandbox]:
    """The containers of the caller's runs on this server's machine, the newest first."""
    return await sandboxes.listed(*of(request), limit, cursor)


@router.get("/{id}", **needs("read"))
async def get_sandbox(request: Request, id: Id) -> SandboxEvidence:
    """One container, with its timeline, its output and the files that it wrote."""
    return await sandboxes.one(*of(request), id)


@router.post("/{id}/stop", **needs("control"))
async def stop_sandbox(request: Request, id: Id, body: Order | None = None, key: Key = None) -> Sandbox:
    """Kill its command. Its run is told so, and goes on."""
    return await sandboxes.order(*of(request), id, "stop", body or Order(), key)


@router.post("/{id}/preserve", **needs("control"))
async def preserve_sandbox(request: Request, id: Id, body: Order | None = None, key: Key = None) -> Sandbox:
    """Keep its evidence and its container until it is reclaimed."""
    return await sandboxes.order(*of(request), id, "preserve", body or Order(), key)


@router.post("/{id}/reclaim", **needs("control"))
async def reclaim_sandbox(request: Request, id: Id, body: Order | None = None, key: Key = None) -> Sandbox:
    """Remove its container, and end its preservation. One that a runner uses gives 409."""
    return await sandboxes.order(*of(request), id, "reclaim", body or Order(), key)
