"""The route /mcp."""

from fastapi import APIRouter

from runner.api.service.service import Service
from runner.gateway.assisting import Lazy


def routes(service: Service) -> APIRouter:
    router = APIRouter()
    router.add_route("/mcp", Lazy(service, "runner.gateway.mcp.http"), ["POST"], name="mcp")  # type: ignore[arg-type]
    return router
