"""A browser's stay. Its cookie holds all of it, so any server with the same key knows it."""

import base64
import hmac
from dataclasses import astuple, dataclass
from functools import lru_cache

import orjson

from runner.api.service.callers import Caller
from runner.api.service.mirror import SIGNED_OUT
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.core import clock
from runner.core.ids import nonce
from runner.state.store import Transaction


@dataclass(frozen=True)
class Session:
    id: str
    until: str
    hash: str  # of its token; empty for whoever started a server
    principal: str
    address: str  # where its code was mailed, if one was

    @property
    def mark(self) -> str:
        """The file that ends it."""
        return f"{SIGNED_OUT}/{self.until[:10]}/{self.id}"


def begin(service: Service, snapshot: Snapshot, caller: Caller, address: str = "") -> str:
    """Gives the cookie."""
    session = Session(nonce(), clock.later(snapshot.gateway.session), caller.hash, caller.principal, address)
    body = base64.urlsafe_b64encode(orjson.dumps(astuple(session))).decode().rstrip("=")
    return f"{body}.{seal(service.secret(snapshot), 'session', body)}"


def caller_of(service: Service, snapshot: Snapshot, cookie: str) -> Caller:
    session = _opened(service.secret(snapshot), cookie)
    is_over = not session or session.until <= clock.later(0) or session.id in service.signed_out
    if session and not is_over and not snapshot.world.state.entry(session.mark):
        caller = snapshot.holder_of(session.hash) if session.hash else Caller.operator(session.principal)
        if not session.address or snapshot.gateway.addresses.get(session.address) == caller.token:
            return caller
    raise Refusal("unauthenticated", "The session has ended.", "Sign in again at /signin.")


async def end(service: Service, caller: Caller, cookie: str) -> None:
    """On every server, and for every copy of the cookie."""
    snapshot = await service.mirror.now()
    if not (session := _opened(service.secret(snapshot), cookie)):
        return
    if service.why_read_only(snapshot):
        # No other process knows this session.
        service.signed_out = {id: until for id, until in service.signed_out.items() if until > clock.later(0)}
        service.signed_out[session.id] = session.until
        return
    service.count_write(caller)
    past = [path for path in snapshot.world.state.walk(SIGNED_OUT) if path < f"{SIGNED_OUT}/{clock.today()}"]
    files = dict.fromkeys(past) | {session.mark: b""}
    await snapshot.observer.store.commit(
        Transaction(f"{caller.principal} signs out", {session.mark: None}, files)
    )
    service.mirror.note_write()
    await service.mirror.now()


def seal(secret: bytes, *parts: str) -> str:
    """The first part says what it is for, so that none can pass for another."""
    return hmac.digest(secret, orjson.dumps(parts), "sha256").hex()


@lru_cache(maxsize=1000)
def _opened(secret: bytes, cookie: str) -> Session | None:
    body, _, given = cookie.partition(".")
    if cookie.isascii() and hmac.compare_digest(given, seal(secret, "session", body)):
        return Session(*orjson.loads(base64.urlsafe_b64decode(body + "==")))
    return None
