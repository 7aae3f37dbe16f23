"""Signing in by a mailed code. It is too long to guess, so there is no count that a stranger could use up."""

import asyncio
import hmac
from collections.abc import Callable
from dataclasses import dataclass, replace
from textwrap import wrap

import orjson

from runner.api.service.acting import MAX_RACES
from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.sessions import seal
from runner.api.service.snapshot import Snapshot
from runner.channels.services.mail import smtp as mailing
from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.ids import nonce
from runner.state.store import Conflict, Transaction

FOLDER = "gateway/codes"
DIGITS, MINUTES, MINUTES_APART = 16, 10, 5

_TEXT = """\
Your code for signing in to runner is {code}.

It works once, within {minutes} minutes.
If you did not ask for it, ignore this mail, and give the code to nobody.
"""


@dataclass(frozen=True)
class _Record:
    """Of one address. The code follows from it only with the gateway's key."""

    seed: str = ""
    until: str = ""
    nonce: str = ""  # or two uses would both land


def is_offered(service: Service, snapshot: Snapshot) -> bool:
    return bool(
        snapshot.gateway.addresses and snapshot.catalog.settings.smtp and not service.why_read_only(snapshot)
    )


async def send(service: Service, address: str) -> None:
    """The asker has had its reply by now, which is the same for any address. So faults go to the log."""

    def renewed(old: _Record) -> _Record:
        if old.until > clock.later((MINUTES - MINUTES_APART) * 60):
            raise RunnerError(f"It has had one within {MINUTES_APART} minutes, which still works.")
        return _Record(nonce(), clock.later(MINUTES * 60))

    try:
        snapshot = await service.mirror.now()
        smtp = snapshot.catalog.settings.smtp
        if smtp and address in snapshot.gateway.addresses:
            _caller(snapshot, address)
            code = _code(service.secret(snapshot), address, await _change(service, address, renewed))
            text = _TEXT.format(code=" ".join(wrap(code, 4)), minutes=MINUTES)
            await asyncio.to_thread(mailing.send, smtp, address, "Your code for runner", text)
    except RunnerError as error:
        service.log(f"No code was mailed to {address}. {error.cause} {error.suggestion}")


async def redeem(service: Service, address: str, code: str) -> Caller:
    snapshot = await service.mirror.now()

    def used(old: _Record) -> _Record:
        is_right = hmac.compare_digest(code.encode(), _code(service.secret(snapshot), address, old).encode())
        if not (is_right and clock.later(0) < old.until and address in snapshot.gateway.addresses):
            advice = "Check it, or ask for a new one."
            raise Refusal("unauthenticated", "That code is wrong, used or expired.", advice)
        return _Record()

    await _change(service, address, used)
    return _caller(snapshot, address)


def _caller(snapshot: Snapshot, address: str) -> Caller:
    name = snapshot.gateway.addresses[address]
    if not (token := snapshot.catalog.tokens.get(name)):
        raise Refusal("unauthenticated", f"There is no valid Token {name}.", "Correct `gateway.addresses`.")
    return snapshot.holder_of(token.hash)


def _code(secret: bytes, address: str, record: _Record) -> str:
    return f"{int(seal(secret, 'code', address, record.seed, record.until), 16) % 10**DIGITS:0{DIGITS}}"


async def _change(service: Service, address: str, change: Callable[[_Record], _Record]) -> _Record:
    """Whoever loses a race finds the code sent or used."""
    for _ in range(MAX_RACES):
        snapshot = await service.mirror.afresh()
        service.key(snapshot)
        state, path = (
            snapshot.world.state,
            f"{FOLDER}/{seal(service.secret(snapshot), 'address', address)[:32]}",
        )
        stored = (await asyncio.to_thread(state.read, [path])).get(path)
        record = replace(change(_Record(**orjson.loads(stored or b"{}"))), nonce=nonce())
        transaction = Transaction("Sign-in by mail", {path: state.oid(path)}, {path: orjson.dumps(record)})
        try:
            await snapshot.observer.store.commit(transaction)
        except Conflict:
            continue
        return record
    raise Refusal("unavailable", "Others keep changing the state.", "Try again.")
