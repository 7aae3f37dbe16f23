from fastapi import APIRouter, Request

from runner.api.knowing import Wanted
from runner.api.service import knowledge
from runner.gateway.rest.routing import Key, needs, of
from runner.shapes.base import Accepted, Id, Limit, Page
from runner.shapes.history import Card, CardKind, Words

router = APIRouter(prefix="/knowledge", tags=["knowledge"])


@router.get("", **needs("read"))
async def list_cards(
    request: Request,
    kind: CardKind | None = None,
    namespace: Words = "",
    unreviewed: bool = False,
    limit: Limit = 50,
    cursor: str | None = None,
) -> Page[Card]:
    """Memories, lessons and pitfalls, newest first."""
    return await knowledge.listed(*of(request), Wanted(kind or "", namespace, unreviewed), limit, cursor)


@router.get("/search", **needs("read"))
async def search_cards(
    request: Request, query: Words, kind: CardKind | None = None, namespace: Words = "", limit: Limit = 10
) -> Page[Card]:
    """Best first."""
    return await knowledge.searched(*of(request), Wanted(kind or "", namespace), query, limit)


@router.get("/{id}", **needs("read"))
async def get_card(request: Request, id: Id) -> Card:
    """One card."""
    return await knowledge.one(*of(request), id)


@router.post("/{id}/approve", **needs("approve"))
async def approve_card(request: Request, id: Id, key: Key = None) -> Accepted:
    """Let other runs see what an event's run wrote. For a caller's run, it takes an admin."""
    return await knowledge.approve(*of(request), id, key)


@router.delete("/{id}", **needs("submit"))
async def forget_card(request: Request, id: Id, key: Key = None) -> Accepted:
    """Remove it. Its run's journal keeps the text."""
    return await knowledge.forget(*of(request), id, key)
