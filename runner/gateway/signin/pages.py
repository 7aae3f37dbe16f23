"""One page, with a form for each way in."""

import re
from collections.abc import Mapping
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request
from starlette.background import BackgroundTask
from starlette.responses import FileResponse, RedirectResponse, Response

from runner.api.service import codes, sessions
from runner.api.service.refusals import STATUSES, Refusal
from runner.api.service.service import Service
from runner.core.shipped import FOLDER
from runner.gateway.admission import COOKIE, address_of
from runner.gateway.console.drawing import environment
from runner.gateway.replies import page
from runner.gateway.rest.routing import of

# A browser takes //host and /\host for another site.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


def routes(service: Service) -> APIRouter:
    router = APIRouter()

    def shown(given: Mapping[str, str], refusal: Refusal | None = None, address: str = "") -> Response:
        """With an `address`, it asks for the code."""
        mails = codes.is_offered(service, service.mirror.latest)
        html = (
            environment()
            .get_template("console/signin.html.j2")
            .render(next=_next(given), refusal=refusal, mails=mails, address=address, minutes=codes.MINUTES)
        )
        response = page(html, STATUSES[refusal.code] if refusal else 200)
        if refusal and refusal.code == "rate_limited":
            response.headers["Retry-After"] = str(refusal.retry_seconds)
        return response

    @router.get("/signin")
    async def sign_in_page(request: Request) -> Response:
        await service.mirror.recent()
        return shown(request.query_params)

    @router.get("/signin/script.js")
    async def sign_in_script() -> Response:
        return FileResponse(FOLDER / "console/signin.js", media_type="text/javascript")

    @router.post("/signin")
    async def sign_in(request: Request) -> Response:
        given = dict(parse_qsl((await request.body()).decode(errors="replace")))
        address, code = given.get("address", "").strip().lower(), "".join(given.get("code", "").split())
        visitor = address_of(request.scope)
        try:
            snapshot = await service.mirror.now()
            # Counted first, or many tries at once would all be let through.
            service.failures.count(visitor, snapshot.gateway.limits.failed_sign_ins)
            if address and not code and codes.is_offered(service, snapshot):
                response = shown(given, address=address)
                response.background = BackgroundTask(codes.send, service, address)
                return response
            if address:
                caller = await codes.redeem(service, address, code)
            elif "link" in given:
                caller = request.app.state.link.redeem(given["link"])
            else:
                caller = (await service.mirror.afresh()).caller(given.get("token", "").strip())
        except Refusal as refusal:
            return shown(given, refusal, address if code else "")
        service.failures.take_back(visitor)
        response = RedirectResponse(_next(given), 303)
        response.set_cookie(
            COOKIE,
            sessions.begin(service, snapshot, caller, address),
            max_age=round(snapshot.gateway.session),
            secure=f"https://{request.headers['host']}" in snapshot.gateway.urls
            or request.headers.get("origin", "").startswith("https:"),
            httponly=True,
            samesite="lax",
        )
        return response

    @router.post("/signout")
    async def sign_out(request: Request) -> Response:
        await sessions.end(*of(request), request.cookies.get(COOKIE, ""))
        response = RedirectResponse("/signin", 303)
        response.delete_cookie(COOKIE)
        return response

    return router


def _next(given: Mapping[str, str]) -> str:
    return given["next"] if _OWN_PATH.fullmatch(given.get("next", "")) else "/"
