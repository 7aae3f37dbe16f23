"""/health, /ready and /metrics."""

from collections import Counter

from fastapi import APIRouter, Request
from starlette.responses import Response

from runner.api.service import operations
from runner.gateway.rest.routing import of
from runner.shapes.operations import Health

BOUNDS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, float("inf"))

router = APIRouter(tags=["operations"])


class Meters:
    """Plain sums. The library's own take locks, and would cost a request as much as the rest of the guard."""

    def __init__(self) -> None:
        self.replies: Counter[tuple[str, int, float]] = Counter()  # by route, status and the bound above
        self.seconds = 0.0

    def note(self, route: str, status: int, seconds: float) -> None:
        for bound in BOUNDS:
            if seconds <= bound:
                self.replies[route, status, bound] += 1
                break
        self.seconds += seconds


@router.get("/health")
async def health() -> Health:
    """The process answers."""
    return Health(status="ok")


@router.get("/ready")
async def ready(request: Request) -> Health:
    """It can read the repository. Otherwise 503."""
    await of(request)[0].mirror.now()
    return Health(status="ok")


@router.get("/metrics", include_in_schema=False)
async def metrics(request: Request) -> Response:
    from runner.gateway.exposition import exposed

    return exposed(
        await operations.snapshot(*of(request)), request.app.state.meters, request.app.state.streams
    )
