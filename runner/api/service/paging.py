"""Pages of a list that is all at hand."""

import heapq
from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

from runner.shapes.base import Page

ItemT = TypeVar("ItemT")


def page(
    items: Iterable[ItemT], place: Callable[[ItemT], str], limit: int, cursor: str | None
) -> Page[ItemT]:
    """In the order of `place`, which is also the cursor, so a list that changes repeats no item."""
    later = (each for each in items if cursor is None or place(each) > cursor)
    found = heapq.nsmallest(limit + 1, later, key=place)
    return Page(items=found[:limit], next=place(found[limit - 1]) if found[limit:] else None)


def counted(items: Iterable[ItemT], limit: int, cursor: str | None) -> Page[ItemT]:
    found, following = cut(items, limit, cursor)
    return Page(items=found, next=following)


def cut(items: Iterable[ItemT], limit: int, cursor: str | None) -> tuple[list[ItemT], str | None]:
    """A count is the cursor, so only a list that grows at its end repeats no item."""
    start = int(cursor or 0)
    found = list(islice(items, start, start + limit + 1))
    return found[:limit], str(start + limit) if found[limit:] else None
