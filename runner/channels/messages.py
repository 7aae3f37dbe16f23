"""What goes out and comes in, in terms that every service shares."""

from dataclasses import dataclass, field
from typing import Any

Address = dict[str, str]  # where to write so that it lands in a thread; only its service reads it
QUOTED = "earlier-mail.txt"  # the attachment that is made of what a mail quotes


@dataclass(frozen=True, kw_only=True)
class Outgoing:
    id: str  # the same for every attempt
    type: str  # such as run.failed
    at: str
    data: dict[str, Any]  # a webhook's payload, and what the templates are given
    run: str | None = None
    reply_to: Address | None = None  # without it, the channel's own recipients get it


@dataclass(frozen=True)
class Sent:
    id: str = ""  # as the service knows it, and as `Incoming.follows` would name it
    note: str = ""  # on what went wrong all the same, as for one recipient of several


@dataclass(frozen=True)
class Attachment:
    name: str
    content: bytes


@dataclass(frozen=True, kw_only=True)
class Incoming:
    id: str  # the same when the service repeats it
    sender: str  # an address or a user id that the service has proven, unless it is `ignored`
    text: str  # without quoted messages, or the mention of the bot
    subject: str = ""
    at: str = ""  # when the service got it
    follows: list[str] = field(
        default_factory=list
    )  # the ids of earlier messages of its thread, nearest first
    reply_to: Address | None = None
    is_addressed: bool = True  # to the runner, and not merely said where it listens
    data: dict[str, Any] = field(default_factory=dict)  # a webhook's payload
    attachments: list[Attachment] = field(default_factory=list)
    ignored: str = ""  # why it starts nothing and gets no reply, as for a bounce or an unproven sender
    unreadable: str = ""  # why its content cannot be used, which its sender is told
