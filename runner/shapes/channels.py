"""Channels, and the messages that wait in them."""

from typing import Annotated, Literal

from pydantic import Field

from runner.shapes.base import Given, Id, Shape

Ids = Annotated[list[Id], Field(max_length=2000)]


class Channel(Shape):
    name: str
    type: str | None = Field(description="None if its spec is invalid or deleted.")
    state: str = Field(
        description="Ready, Queued, BackingOff, Paused, Failed, Uncertain, Suspended, Stalled or Deleted."
    )
    problems: list[str] = Field(description="What needs a person, and what to do.")
    to: list[str] = Field(
        description="Who gets its announcements. An address has no path, which may be a key."
    )
    events: list[str]
    secrets: list[str] = Field(description="Where each is kept. No value is ever given.")
    pending: int
    failed: int
    uncertain: int
    unread: int = Field(description="The messages that came in, and wait for a pass.")
    is_waiting: bool = Field(description="Whether it is paused or backs off, which `resume` ends.")
    cursor: str | None = Field(description="How far its mailbox has been read.")


class Delivery(Shape):
    id: str
    status: Literal["pending", "failed", "uncertain"]
    event: str
    run: str | None
    subject: str = Field(description="The first line that a reader would see.")
    attempts: int
    queued_at: str
    reason: str = Field(description="Why its last attempt failed.")


class IgnoredMessage(Shape):
    at: str
    sender: str
    subject: str
    why: str


class ChannelDetail(Channel):
    ignored: list[IgnoredMessage] = Field(description="The latest that came in and started nothing.")


class ChannelCheck(Shape):
    check: Literal["send", "poll"]
    ok: bool
    detail: str


class ChannelTest(Shape):
    checks: list[ChannelCheck]


class Mended(Shape):
    count: int = Field(description="The deliveries that it changed.")
    message: str


class Retry(Given):
    ids: Ids = Field(default=[], description="By default, all that failed. An uncertain one must be named.")


class Resolution(Given):
    ids: Annotated[Ids, Field(min_length=1)]
    status: Literal["sent", "cancelled"]
    reason: Annotated[str, Field(pattern=r"\S", max_length=300)]
