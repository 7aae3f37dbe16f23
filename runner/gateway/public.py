"""What merged specs publish. It takes no token, so it is not under /v1."""

from fastapi import APIRouter, Response

from runner.api.service import querying
from runner.api.service.service import Service
from runner.shapes.base import Id


def routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/public")

    @router.get("/queries/{name}")
    async def read_public_query(name: Id) -> Response:
        return Response(await querying.public(service, name), media_type="application/json")

    return router
