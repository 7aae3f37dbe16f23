"""The event that Feishu posts for a message."""

import re
from typing import Any

from pydantic import BaseModel, Field

from runner.channels.messages import Incoming
from runner.channels.services.adapter import Forged
from runner.channels.services.chat import Json, stamp_of, unread
from runner.core import clock

RECEIVED = "im.message.receive_v1"
TOLERANCE_HOURS = 8  # Feishu tries again after 15 seconds, 5 minutes, 1 hour and 6 hours


class _Id(BaseModel):
    open_id: str | None = None


class _Mention(BaseModel):
    key: str
    id: _Id
    name: str = ""


class _Sender(BaseModel):
    sender_id: _Id = _Id()
    sender_type: str


class _Message(BaseModel):
    message_id: str = Field(min_length=1)
    root_id: str | None = None
    parent_id: str | None = None
    create_time: int  # in milliseconds
    chat_type: str
    message_type: str
    content: str
    mentions: list[_Mention] | None = None


class Event(BaseModel):
    sender: _Sender
    message: _Message


class _Header(BaseModel):
    event_type: str


class _Envelope(BaseModel):
    header: _Header
    event: Any = None


class _Part(BaseModel):
    tag: str = "text"
    text: str = ""
    href: str = ""
    user_id: str = ""  # a mention's key
    user_name: str = ""
    emoji_type: str = ""


class _Post(BaseModel):
    title: str | None = None
    content: list[list[_Part]]


def message_in(payload: Json) -> Event | None:
    """None for other events, and for what a bot says."""
    envelope = _Envelope.model_validate(payload)
    if envelope.header.event_type != RECEIVED:
        return None
    event = Event.model_validate(envelope.event)
    if abs(int(clock.now().timestamp()) - event.message.create_time // 1000) > TOLERANCE_HOURS * 3600:
        raise Forged(f"Its message is over {TOLERANCE_HOURS} hours from now.")
    return event if event.sender.sender_type == "user" and event.sender.sender_id.open_id else None


def incoming(event: Event, bot: str) -> Incoming:
    """It goes by the message's id, since a repeat may be a new event."""
    message, mentions = event.message, event.message.mentions or []
    names = {each.key: "" if each.id.open_id == bot else f"@{each.name}" for each in mentions}
    text = _text_of(message)
    return Incoming(
        id=message.message_id,
        sender=event.sender.sender_id.open_id or "",
        text=re.sub(r"@_user_[0-9]+", lambda found: names.get(found[0], found[0]), text or "").strip(),
        at=stamp_of(message.create_time / 1000),
        follows=list(dict.fromkeys(filter(None, (message.parent_id, message.root_id)))),
        reply_to={"message": message.root_id or message.message_id},
        is_addressed=message.chat_type == "p2p" or any(each.id.open_id == bot for each in mentions),
        ignored="it is neither text nor a post" if text is None else "",
    )


def _text_of(message: _Message) -> str | None:
    if message.message_type == "text":
        return _Part.model_validate_json(message.content).text
    if message.message_type == "post":
        post = _Post.model_validate_json(message.content)
        return "\n".join([post.title or "", *("".join(map(_as_typed, line)) for line in post.content)])
    return None


def _as_typed(part: _Part) -> str:
    match part.tag:
        case "a" if part.href not in (part.text, f"http://{part.text}", f"mailto:{part.text}"):
            return f"{part.text} ({part.href})"
        case "at":
            return part.user_id if part.user_id.startswith("@_user_") else f"@{part.user_name}"
        case "code_block":
            return f"```\n{part.text.rstrip()}\n```"
        case "emotion":
            return f"[{part.emoji_type}]"
        case "img" | "media":
            return unread("An image" if part.tag == "img" else "A video")
    return part.text
