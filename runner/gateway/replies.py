"""The one shape of an error, and the headers that keep a browser safe."""

from starlette.responses import HTMLResponse, Response

from runner.api.service.refusals import STATUSES, Refusal
from runner.shapes.base import Failure, Fault

# On each reply that does not set its own. Whatever an agent wrote can then run nothing in a browser.
SAFETY = {
    b"content-security-policy": b"default-src 'none'; frame-ancestors 'none'; sandbox allow-downloads",
    b"x-content-type-options": b"nosniff",
    b"cross-origin-resource-policy": b"same-origin",
    b"referrer-policy": b"same-origin",  # with no-referrer, a form's Origin would be null
    b"cache-control": b"no-store",
}
_OF_A_PAGE = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "style-src-attr 'unsafe-inline'; img-src 'self' data:; connect-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
}


def page(html: str, status: int = 200) -> Response:
    return HTMLResponse(html, status, _OF_A_PAGE)


def refused(refusal: Refusal) -> Response:
    fault = Fault(code=refusal.code, message=_text(refusal.cause), suggestion=_text(refusal.suggestion))
    headers = {"WWW-Authenticate": "Bearer"} if refusal.code == "unauthenticated" else {}
    if refusal.code in ("rate_limited", "unavailable"):
        headers["Retry-After"] = str(refusal.retry_seconds)
    return Response(
        Failure(error=fault).model_dump_json(), STATUSES[refusal.code], headers, "application/json"
    )


def _text(text: str) -> str:
    return text.encode(errors="replace").decode()
