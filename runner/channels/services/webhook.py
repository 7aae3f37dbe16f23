"""Standard Webhooks, out and in."""

import base64
import hmac
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property

import orjson

from runner.channels.messages import Incoming, Outgoing, Sent
from runner.channels.services.adapter import Adapter, Forged, Received
from runner.channels.services.http import Http, require_success
from runner.core import clock
from runner.spec.kinds.secret import Secret, secrets_in

PREFIX = "whsec_"
TOLERANCE_SECONDS = 300
MAX_ID, MAX_DEPTH = 256, 64
_TEXTS = ("type", "text", "subject", "inReplyTo")


class Webhook(Adapter):
    is_idempotent = True
    at_once = 8
    patience = 10

    @property
    def secrets_to_send(self) -> list[Secret]:
        return list(secrets_in([self.channel.url, self.channel.secret]))

    @property
    def secrets_to_receive(self) -> list[Secret]:
        return list(secrets_in(self.channel.secret))

    def id_of(self, message: Outgoing) -> str:
        """Only a request awaits a reply, and each id that is given out is kept."""
        return message.id if message.type == "approval.requested" else ""

    async def send(self, message: Outgoing) -> Sent:
        body = orjson.dumps({"type": message.type, "timestamp": message.at, "data": message.data})
        now, url = str(int(clock.now().timestamp())), self.channel.url or ""
        headers = {
            "content-type": "application/json",
            "webhook-id": message.id,
            "webhook-timestamp": now,
            "webhook-signature": " ".join(_signatures(self.channel.secret, message.id, now, body)),
        }
        address = url.value.strip() if isinstance(url, Secret) else url
        # Many receivers answer 400 to a wrong signature, which is no fault of the message.
        require_success(await self._http.post(address, headers=headers, content=body), final=(413,))
        return Sent(self.id_of(message))

    async def receive(self, headers: Mapping[str, str], body: bytes) -> Received:
        return Received([self._incoming(verified_id(self.channel.secret, headers, body), body)])

    async def close(self) -> None:
        await self._http.close()

    @cached_property
    def _http(self) -> Http:
        return Http()

    def _incoming(self, id: str, body: bytes) -> Incoming:
        """The secret proves no more than that it comes from whoever has it, so the channel is the sender."""
        if len(id) > MAX_ID:
            raise ValueError(f"webhook-id is over {MAX_ID} characters long.")
        if not isinstance(payload := orjson.loads(body), dict):
            raise ValueError("The body must be a JSON object.")
        if not _is_within(payload, MAX_DEPTH):
            raise ValueError(f"The body is nested more than {MAX_DEPTH} deep.")
        texts = {key: value for key in _TEXTS if isinstance(value := payload.get(key), str)}
        return Incoming(
            id=id,
            sender=self.name,
            text=texts.get("text", ""),
            subject=texts.get("subject") or texts.get("type", ""),
            follows=[texts["inReplyTo"]] if texts.get("inReplyTo") else [],
            data=payload,
        )


def verified_id(secret: Secret | None, headers: Mapping[str, str], body: bytes) -> str:
    id, time, given = (headers.get(f"webhook-{name}", "") for name in ("id", "timestamp", "signature"))
    if not (id and given and time.isascii() and time.isdigit() and len(time) < 13):
        raise Forged("It needs the headers webhook-id, webhook-timestamp and webhook-signature.")
    offered = [each.encode(errors="replace") for each in given.split()]
    signatures = (each.encode() for each in _signatures(secret, id, time, body))
    if not any(hmac.compare_digest(own, each) for own in signatures for each in offered):
        raise Forged("No signature matches.")
    if abs(clock.now().timestamp() - int(time)) > TOLERANCE_SECONDS:
        raise Forged(f"Its timestamp is over {TOLERANCE_SECONDS // 60} minutes from now.")
    return id


def _is_within(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    parts = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_is_within(each, depth - 1) for each in parts)


def _signatures(secret: Secret | None, id: str, time: str, body: bytes) -> Iterator[str]:
    signed = f"{id}.{time}.".encode(errors="replace") + body
    for key in _keys(secret.value.strip() if secret else ""):
        yield f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}"


def _keys(secret: str) -> list[bytes]:
    """The standard's secret is base64. Of any other, libraries skip some characters, or take the bytes."""
    encoded = secret.removeprefix(PREFIX).rstrip("=")
    with suppress(ValueError):
        key = base64.b64decode(encoded + "==")
        if key and len(key) == len(encoded) * 3 // 4:
            return [key]
        if 2 * len(key) > len(encoded):
            return [key, secret.encode()]
    return [secret.encode(errors="replace")] if encoded else []
