"""What Slack's Events API posts."""

import hmac
import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field

from runner.channels.messages import Incoming
from runner.channels.services.adapter import Forged, Received
from runner.channels.services.chat import is_same, stamp_of, unread
from runner.core import clock

TOLERANCE_SECONDS = 300
_BY_A_PERSON = (None, "thread_broadcast", "file_share")  # the other subtypes are edits, joins and the like
_TS = r"^[0-9]{1,11}\.[0-9]{1,9}$"


class _Installation(BaseModel):
    user_id: str = ""
    is_bot: bool = False


class _Envelope(BaseModel):
    type: str
    challenge: str = ""
    authorizations: list[_Installation] = []
    event: dict[str, Any] = {}


class _File(BaseModel):
    name: str | None = None


class _Message(BaseModel):
    type: str
    user: str
    channel: str
    channel_type: str = ""
    ts: str = Field(pattern=_TS)
    thread_ts: str | None = Field(default=None, pattern=_TS)
    text: str = ""
    files: list[_File] = []


def id_of(conversation: str, ts: str) -> str:
    """Not the event's id: a mention comes as two events, `app_mention` and `message`."""
    return f"{conversation}/{ts}"


def verify(secret: str, headers: Mapping[str, str], body: bytes) -> None:
    time, given = headers.get("x-slack-request-timestamp", ""), headers.get("x-slack-signature", "")
    if not secret:
        raise Forged("This channel takes no requests.")
    if not (given and re.fullmatch("[0-9]{1,12}", time)):
        raise Forged("It needs the headers X-Slack-Request-Timestamp and X-Slack-Signature.")
    signature = hmac.digest(secret.encode(errors="replace"), f"v0:{time}:".encode() + body, "sha256")
    if not is_same(f"v0={signature.hex()}", given):
        raise Forged("The signature does not match.")
    if abs(clock.now().timestamp() - int(time)) > TOLERANCE_SECONDS:
        raise Forged(f"Its timestamp is over {TOLERANCE_SECONDS // 60} minutes from now.")


def received(body: bytes) -> Received:
    envelope = _Envelope.model_validate_json(body)
    if envelope.type == "url_verification":
        return Received(answer={"challenge": envelope.challenge})
    event, bots = envelope.event, {each.user_id for each in envelope.authorizations if each.is_bot}
    if event.get("type") not in ("message", "app_mention") or event.get("subtype") not in _BY_A_PERSON:
        return Received()
    if event.get("bot_id") or event.get("edited") or event.get("user") in ("USLACKBOT", *bots):
        return Received()
    return Received([_incoming(_Message.model_validate(event), bots)])


def _incoming(message: _Message, bots: set[str]) -> Incoming:
    is_mentioned = not bots.isdisjoint(re.findall(r"<@(\w+)[|>]", message.text))
    text = re.sub("<([^<>]*)>", lambda found: _as_typed(found[1], bots), message.text)
    text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()
    files = [unread(f"The file {each.name}" if each.name else "A file") for each in message.files]
    root = message.thread_ts or message.ts
    return Incoming(
        id=id_of(message.channel, message.ts),
        sender=message.user,
        text="\n".join([text, *files]).strip(),
        at=stamp_of(float(message.ts)),
        follows=[id_of(message.channel, root)] if root != message.ts else [],
        reply_to={"channel": message.channel, "thread_ts": root},
        is_addressed=is_mentioned or message.type == "app_mention" or message.channel_type == "im",
    )


def _as_typed(markup: str, bots: set[str]) -> str:
    target, _, label = markup.partition("|")
    sign, name = target[:1], target[1:]
    if sign == "@" and name in bots:
        return ""
    if sign in ("@", "#"):
        return sign + (label or name)
    if sign == "!":
        return label or f"@{name}"
    # Slack makes a link of whatever looks like a host, such as setup.py.
    if target in (label, f"http://{label}", f"mailto:{label}", f"tel:{label}"):
        return label
    return f"{label} ({target})" if label else target
