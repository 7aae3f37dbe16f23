"""Signing in by a mailed code. Each guess is pushed before it is answered, so all servers count together."""

import asyncio
import hmac
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import orjson

from runner.api import mailing
from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.sessions import seal
from runner.api.service.snapshot import Snapshot
from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.ids import nonce
from runner.state.store import Conflict, Transaction

FOLDER = "gateway/codes"
DIGITS, MINUTES, GUESSES, CODES_A_DAY = 8, 10, 5, 10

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
    guesses: int = 0  # that are left
    day: str = ""
    sent: int = 0  # on that day
    nonce: str = field(default="", compare=False)  # or two equal guesses would both land


def is_offered(service: Service, snapshot: Snapshot) -> bool:
    return bool(
        snapshot.gateway.addresses and snapshot.catalog.settings.smtp and not service.why_read_only(snapshot)
    )


async def send(service: Service, address: str) -> None:
    """The asker has had its reply by now, which is the same for any address. So faults go to the log."""

    def renewed(old: _Record) -> _Record:
        sent = old.sent if old.day == clock.today() else 0
        if sent >= CODES_A_DAY:
            raise RunnerError(f"It has had {CODES_A_DAY} today.")
        return _Record(nonce(), clock.later(MINUTES * 60), GUESSES, clock.today(), sent + 1)

    try:
        snapshot = await service.mirror.now()
        smtp = snapshot.catalog.settings.smtp
        if smtp and address in snapshot.gateway.addresses:
            _caller(snapshot, address)
            code = _code(service.secret(snapshot), address, await _change(service, address, renewed))
            text = _TEXT.format(code=code, minutes=MINUTES)
            await asyncio.to_thread(mailing.send, smtp, address, "Your code for runner", text)
    except RunnerError as error:
        service.log(f"No code was mailed to {address}. {error.cause} {error.suggestion}")


async def redeem(service: Service, address: str, code: str) -> Caller:
    snapshot = await service.mirror.now()
    wrong = Refusal(
        "unauthenticated", "That code is wrong, used or expired.", "Check it, or ask for a new one."
    )

    def is_right(record: _Record) -> bool:
        return hmac.compare_digest(code.encode(), _code(service.secret(snapshot), address, record).encode())

    def guessed(old: _Record) -> _Record:
        if old.guesses <= 0 or old.until <= clock.later(0):
            raise wrong
        return replace(old, guesses=0 if is_right(old) else old.guesses - 1)

    if address not in snapshot.gateway.addresses or not is_right(await _change(service, address, guessed)):
        raise wrong
    return _caller(snapshot, address)


def _caller(snapshot: Snapshot, address: str) -> Caller:
    name = snapshot.gateway.addresses[address]
    if not (token := snapshot.catalog.tokens.get(name)):
        raise Refusal("unauthenticated", f"There is no valid Token {name}.", "Correct `gateway.addresses`.")
    return snapshot.holder_of(token.hash)


def _code(secret: bytes, address: str, record: _Record) -> str:
    return f"{int(seal(secret, 'code', address, record.seed, record.until), 16) % 10**DIGITS:0{DIGITS}}"


async def _change(service: Service, address: str, change: Callable[[_Record], _Record]) -> _Record:
    """Each lost race has used up a guess or a code, so there are few."""
    for _ in range(GUESSES + CODES_A_DAY):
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
