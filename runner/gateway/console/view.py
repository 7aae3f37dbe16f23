"""One request of a browser."""

import asyncio
from urllib.parse import urlencode

from pydantic import ValidationError
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from runner.api.service.refusals import STATUSES, Refusal
from runner.core.ids import content_digest, nonce
from runner.gateway import replies
from runner.gateway.console import drawing
from runner.gateway.console.forms import Form
from runner.gateway.rest.routing import of
from runner.history.report.detail import Detail
from runner.spec.kinds.token import Scope

PAGE = 50  # items of a list


class Unchanged(Exception):
    """The page that asks is up to date."""


class View:
    def __init__(self, request: Request) -> None:
        self.request, self.path = request, request.path_params
        self.service, self.caller = self.asking = of(request)
        self.query = {name: value for name, value in request.query_params.items() if value}
        self.detail = Detail(1, is_full="full" in self.query)
        self.is_read_only = bool(self.service.why_read_only(self.service.mirror.latest))
        self.form = Form()
        self.refusal: Refusal | None = None
        self.version = ""

    def can(self, scope: Scope) -> bool:
        """Whether to offer a form. The service has the last word."""
        return self.caller.has(scope) and not self.is_read_only

    def key(self) -> str:
        """With it, a form that is sent twice acts once. Where the first may yet have landed, it stays."""
        is_open = self.refusal and self.refusal.code in ("unavailable", "in_progress")
        return (is_open and self.form.get("key")) or nonce()

    def refuse(self, error: Exception) -> None:
        """The page will say why."""
        self.refusal = self.service.refusal_of("console", _invalid(error))

    async def refused(self, error: Exception) -> Response:
        self.refuse(error)
        return await self.page("refused")

    def follow(self, *facts: object) -> None:
        """Makes the page live: it is drawn again whenever these change."""
        self.version = f'"{content_digest(to_json(facts))[-24:]}"'
        if self.request.method == "GET" and self.request.headers.get("if-none-match") == self.version:
            raise Unchanged

    def link(self, **changes: object) -> str:
        """To this page, with other parameters. None removes one."""
        query = {
            name: value
            for name, value in (self.query | {"done": None} | changes).items()
            if value is not None
        }
        return self.request.url.path + (f"?{urlencode(query)}" if query else "")

    def see(self, path: str, **query: object) -> Response:
        given = urlencode({name: value for name, value in query.items() if value is not None})
        return RedirectResponse(f"{path}?{given}" if given else path, 303)

    async def page(self, template: str, /, **facts: object) -> Response:
        def draw() -> str:
            found = drawing.environment(self.detail.is_full).get_template(f"console/{template}.html.j2")
            return found.render(facts, view=self, form=self.form)

        return replies.page(
            await asyncio.to_thread(draw), STATUSES[self.refusal.code] if self.refusal else 200
        )


def _invalid(error: Exception) -> Exception:
    if not isinstance(error, ValidationError):
        return error
    plain = {"string_pattern_mismatch": "It is not of the right form"}
    return Refusal.invalid([{**each, "msg": plain.get(each["type"], each["msg"])} for each in error.errors()])
