from fastapi import APIRouter, Request

from runner.api.service import runs, steering, submitting
from runner.gateway.rest.routing import Key, needs, of
from runner.shapes.base import Accepted, Id, Limit, Page
from runner.shapes.runs import Message, Order, Run, RunDetail, RunFilter, Submission, Submitted

router = APIRouter(prefix="/runs", tags=["runs"])


@router.get("/{run}", **needs("read"))
async def get_run(request: Request, run: Id) -> RunDetail:
    """One run."""
    return await runs.detail(*of(request), run)


@router.post("/{run}/cancel", **needs("submit", 202))
async def cancel_run(request: Request, run: Id, given: Order = Order(), key: Key = None) -> Accepted:  # noqa: B008
    """End it."""
    return await steering.order(*of(request), run, "cancel", given, key)


@router.post("/{run}/messages", **needs("submit", 202))
async def send_message(request: Request, run: Id, given: Message, key: Key = None) -> Accepted:
    """Tell its agents something. A run that has ended goes on."""
    return await steering.message(*of(request), run, given, key)


@router.post("", **needs("submit", 202))
async def submit(request: Request, given: Submission, key: Key = None) -> Submitted:
    """Start a mission."""
    return await submitting.submit(*of(request), given, key)


@router.get("", **needs("read"))
async def list_runs(request: Request, limit: Limit = 50, cursor: str | None = None) -> Page[Run]:
    """Newest first."""
    return await runs.listed(*of(request), RunFilter(), limit, cursor)
