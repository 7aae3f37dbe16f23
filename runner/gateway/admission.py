"""Whether a request is let in, and as whom."""

from starlette.requests import cookie_parser
from starlette.types import Receive, Scope

from runner.api.service import sessions
from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.gateway import bodies, origins

COOKIE = "runner_session"
# By the first part of the path. All else takes a caller.
PUBLIC = {"openapi.json", "signin", ".well-known", "public", "static", "hooks"}
PROBES = {"health", "ready"}
FOR_PROGRAMS = {"v1", "mcp", "a2a", "metrics", "hooks"}
_ONLY_JSON = {"mcp", "a2a"}  # whose libraries read any body as that
_SINGLE = (b"host", b"origin", b"authorization", b"content-type", b"idempotency-key")
_READS = ("GET", "HEAD", "OPTIONS")


class Visit:
    __slots__ = ("area", "caller", "headers", "scope", "service")

    def __init__(self, service: Service, scope: Scope) -> None:
        self.service, self.scope = service, scope
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.area: str = scope["path"][1:].partition("/")[0]
        self.caller: Caller | None = None

    @property
    def who(self) -> str:
        """For counting."""
        return self.caller.principal if self.caller else f"/{address_of(self.scope)}"

    @property
    def is_read(self) -> bool:
        return self.scope["method"] in _READS

    @property
    def is_browsing(self) -> bool:
        return self.area not in FOR_PROGRAMS and self.accepts(b"text/html")

    def accepts(self, kind: bytes) -> bool:
        return kind in self.headers.get(b"accept", b"")

    async def admit(self, receive: Receive) -> Receive:
        """Gives what the body is to be read from."""
        service, scope, headers = self.service, self.scope, self.headers
        if len(headers) < len(scope["headers"]):
            self._require_single()
        host, origin = headers.get(b"host", b"").decode("latin-1").lower(), headers.get(b"origin")
        # A scraper knows each replica by its address alone. It has a token, which a rebound page has not.
        # Nor has such a page the secret of a hook, whose answer must not wait for a look at the remote.
        if origin is not None or not (origins.is_loopback(host) or self.area in ("metrics", "hooks")):
            urls = (await service.mirror.recent()).gateway.urls
            origins.check(host, origin if origin is None else origin.decode("latin-1"), urls)
        if self.area not in PUBLIC:
            await self._identify()
        limits = service.mirror.latest.gateway.limits
        service.requests.count(self.who, limits.requests)
        if "\0" in scope["path"] or scope["query_string"]:
            bodies.require_no_nul(scope["path"].encode() + scope["query_string"])
        if self.area == "hooks":  # each has its own limit, and parses nothing that is not proven
            return receive
        if b"content-length" in headers or b"transfer-encoding" in headers:
            return await bodies.checked(
                receive, headers, limits if self.caller else None, only_json=self.area in _ONLY_JSON
            )
        return receive

    def caller_in(self, snapshot: Snapshot) -> Caller:
        if secret := self._bearer():
            return snapshot.caller(secret)
        return sessions.caller_of(self.service, snapshot, self._cookie())

    async def _identify(self) -> None:
        service, is_bearer = self.service, b"authorization" in self.headers and self._bearer()
        if not (is_bearer or self._cookie()):
            raise Refusal(
                "unauthenticated", "This takes a token.", "Send it as `Authorization: Bearer TOKEN`."
            )
        snapshot = await service.mirror.recent()
        try:
            self.caller = self.caller_in(snapshot)
        except Refusal:
            if is_bearer:
                service.failures.count(f"bearer {self.who}", snapshot.gateway.limits.failed_sign_ins)
            raise
        # Browsers name the origin of every write, and that has been checked.
        if not (is_bearer or self.is_read or b"origin" in self.headers):
            raise Refusal("forbidden", "A write with a cookie must name its Origin.", "Send a token instead.")

    def _bearer(self) -> str:
        kind, _, secret = self.headers.get(b"authorization", b"").decode("latin-1").partition(" ")
        return secret.strip() if kind.lower() == "bearer" else ""

    def _cookie(self) -> str:
        return cookie_parser(self.headers.get(b"cookie", b"").decode("latin-1")).get(COOKIE, "")

    def _require_single(self) -> None:
        """Of two, the guard and a front might not believe the same one."""
        names = [name for name, _ in self.scope["headers"]]
        for name in (name for name in _SINGLE if names.count(name) > 1):
            raise Refusal("invalid_request", f"The header {name.decode()} is given twice.")


def address_of(scope: Scope) -> str:
    return str(scope["client"][0]) if scope.get("client") else ""
