"""Where a caller wants to be told that a run needs it or has ended. All of that is stored sealed."""

import asyncio
import base64
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import orjson
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from runner.api.service import sessions
from runner.api.service.acting import Act
from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.core import clock
from runner.core.ids import digest
from runner.run import deeds, layout
from runner.run.deeds import Deed
from runner.sandbox.proxy.allowance import Allowance, Refused, Target
from runner.sandbox.proxy.upstream import PORTS
from runner.state.records import adapter
from runner.state.store import Transaction

FOLDER = f"{deeds.FOLDER}/hooks"
MOST_FOR_A_RUN = 5
MOST_CHARS = 4000
LOOKUP_SECONDS = 10
NONCE_BYTES = 12


@dataclass(frozen=True)
class Hook:
    id: str
    run: str
    url: str
    token: str
    scheme: str
    credentials: str
    is_legacy: bool  # it was given in A2A 0.3
    principal: str
    token_hash: str


@dataclass(frozen=True)
class Stored:
    run: str
    sealed: str
    news: str = ""  # the last that a server took on
    attempts: int = 0
    due: str | None = None  # of the next attempt; None once there is to be none
    claim: str = ""  # since two identical pushes would both succeed

    @property
    def is_due(self) -> bool:
        return bool(self.due and self.due <= clock.later(0))

    def encode(self) -> bytes:
        return orjson.dumps(self, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


async def check(service: Service, caller: Caller, hook: Hook) -> None:
    caller.require("submit")
    if not caller.token:
        raise Refusal("forbidden", "Push notifications last as long as a Token, so they take one.")
    for name in ("id", "url", "token", "scheme", "credentials"):
        if len(text := getattr(hook, name)) > MOST_CHARS or not re.fullmatch(r"([!-~]+( [!-~]+)*)?", text):
            advice = f"Give up to {MOST_CHARS:,} printable ASCII characters, with no space around them."
            raise Refusal("invalid_request", f"The push configuration's `{name}` is unusable.", advice)
    if bool(hook.scheme) != bool(hook.credentials):
        raise Refusal("invalid_request", "Its `authentication` needs both a scheme and credentials.")
    await destinations(await service.mirror.now(), hook.url)


async def destinations(snapshot: Snapshot, url: str) -> list[Target]:
    try:
        parts = urlsplit(url)
        target = Target.parse(parts.netloc, PORTS[parts.scheme])
    except (ValueError, KeyError):
        raise Refusal("invalid_request", "The push `url` is no web address, or has a login in it.") from None
    try:
        async with asyncio.timeout(LOOKUP_SECONDS):
            found = await Allowance(snapshot.gateway.push_hosts).destinations(target)
    except (Refused, OSError):
        advice = "It must be under `gateway.pushHosts` in Settings, and be public if a `*` stands for it."
        raise Refusal("invalid_request", f"Nothing is pushed to {target}.", advice) from None
    if parts.scheme != "https" and not target.loopback:
        raise Refusal("invalid_request", "The push `url` must be https, except on loopback.")
    return found


async def put(service: Service, caller: Caller, hook: Hook, key: str | None) -> None:
    """It takes the place of the caller's own with that id."""

    def make(snapshot: Snapshot, deed: Deed) -> Transaction:
        path, nonce = _path(caller, hook.run, hook.id), os.urandom(NONCE_BYTES)
        if len(read(snapshot, _folder(hook.run)).keys() - {path}) >= MOST_FOR_A_RUN:
            raise Refusal("conflict", f"{hook.run} has {MOST_FOR_A_RUN} push configurations.", "Delete one.")
        sealed = nonce + _cipher(service, snapshot).encrypt(nonce, orjson.dumps(hook), path.encode())
        stored = Stored(hook.run, base64.b64encode(sealed).decode())
        return Transaction(f"{caller.principal} hooks {hook.run}", {}, {path: stored.encode()})

    await service.run(caller, hook.run, "submit", "own")
    await check(service, caller, hook)
    # The deed has a digest of the arguments, against which nobody must be able to try credentials.
    asked = sessions.seal(service.secret(service.mirror.latest), "hook", orjson.dumps(hook).decode())
    await Act(service, caller, key, "hook", asked, hook.run).in_transaction(make)


async def listed(service: Service, caller: Caller, run: str) -> list[Hook]:
    """The caller's own."""
    snapshot, _ = await service.run(caller, run)
    found = await asyncio.to_thread(read, snapshot, _folder(run))
    hooks = (opened(service, snapshot, path, stored) for path, stored in found.items())
    return [each for each in hooks if each and each.principal == caller.principal]


async def delete(service: Service, caller: Caller, run: str, id: str) -> None:
    await service.run(caller, run, "submit", "own")
    if any(each.id == id for each in await listed(service, caller, run)):
        removal = Transaction(f"{caller.principal} unhooks {run}", {}, {_path(caller, run, id): None})
        await Act(service, caller, None, "unhook", None, run).in_transaction(lambda *_: removal)


def read(snapshot: Snapshot, folder: str = FOLDER) -> dict[str, Stored]:
    """By path. One damaged file must not stop the others."""
    state, found = snapshot.world.state, {}
    for path, content in state.read(state.walk(folder)).items():
        with suppress(ValueError):
            found[path] = adapter(Stored).validate_python(orjson.loads(content))
    return found


def opened(service: Service, snapshot: Snapshot, path: str, stored: Stored) -> Hook | None:
    """None if it was sealed with another key, or for another place."""
    with suppress(InvalidTag, ValueError):
        sealed = base64.b64decode(stored.sealed)
        plain = _cipher(service, snapshot).decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], path.encode())
        return Hook(**orjson.loads(plain))
    return None


def _cipher(service: Service, snapshot: Snapshot) -> AESGCM:
    return AESGCM(bytes.fromhex(sessions.seal(service.secret(snapshot), "hooks")))


def _folder(run: str) -> str:
    return f"{FOLDER}/{layout.shard(run)}/{run}"


def _path(caller: Caller, run: str, id: str) -> str:
    return f"{_folder(run)}/{digest([caller.principal, id])[-32:]}.json"
