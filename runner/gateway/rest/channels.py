from fastapi import APIRouter, Request

from runner.api.service import channels
from runner.gateway.rest.routing import Key, needs, of
from runner.shapes.base import Id, Limit, Page
from runner.shapes.channels import Channel, ChannelDetail, ChannelTest, Delivery, Mended, Resolution, Retry

router = APIRouter(prefix="/channels", tags=["channels"])


@router.get("", **needs("admin"))
async def list_channels(request: Request, limit: Limit = 50, cursor: str | None = None) -> Page[Channel]:
    """How each stands. Secrets are only named."""
    return await channels.listed(*of(request), limit, cursor)


@router.get("/{name}", **needs("admin"))
async def get_channel(request: Request, name: Id) -> ChannelDetail:
    """One Channel, with the latest messages that it ignored."""
    return await channels.one(*of(request), name)


@router.get("/{name}/deliveries", **needs("admin"))
async def list_deliveries(
    request: Request, name: Id, limit: Limit = 50, cursor: str | None = None
) -> Page[Delivery]:
    """Its unfinished messages: uncertain, failed and then pending, the oldest first."""
    return await channels.deliveries(*of(request), name, limit, cursor)


@router.post("/{name}/test", **needs("admin"))
async def test_channel(request: Request, name: Id, key: Key = None) -> ChannelTest:
    """Send one real message from this server, and open its mailbox if it has one."""
    return await channels.test(*of(request), name, key)


@router.post("/{name}/retry", **needs("admin"))
async def retry_deliveries(request: Request, name: Id, body: Retry | None = None, key: Key = None) -> Mended:
    """Queue messages again, and end the back-off."""
    return await channels.retry(*of(request), name, body or Retry(), key)


@router.post("/{name}/resume", **needs("admin"))
async def resume_channel(request: Request, name: Id, key: Key = None) -> Mended:
    """End a pause or a back-off."""
    return await channels.resume(*of(request), name, key)


@router.post("/{name}/resolve", **needs("admin"))
async def resolve_deliveries(request: Request, name: Id, body: Resolution, key: Key = None) -> Mended:
    """Mark messages as sent or cancelled, without sending them."""
    return await channels.resolve(*of(request), name, body, key)


@router.delete("/{name}/cursor", **needs("admin"))
async def reset_channel_cursor(request: Request, name: Id, key: Key = None) -> Mended:
    """Skip all mail that has not been read, up to the next poll."""
    return await channels.reset_cursor(*of(request), name, key)
