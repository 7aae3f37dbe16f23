"""The one shape of an error."""

from starlette.responses import Response

from runner.api.service.refusals import STATUSES, Refusal
from runner.shapes.base import Failure, Fault


def refused(refusal: Refusal) -> Response:
    fault = Fault(code=refusal.code, message=_text(refusal.cause), suggestion=_text(refusal.suggestion))
    headers = {"WWW-Authenticate": "Bearer"} if refusal.code == "unauthenticated" else {}
    return Response(
        Failure(error=fault).model_dump_json(), STATUSES[refusal.code], headers, "application/json"
    )


def _text(text: str) -> str:
    return text.encode(errors="replace").decode()
