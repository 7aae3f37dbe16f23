"""Memories, lessons and pitfalls. A card is seen by those who may read the run that wrote it."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from runner.api import knowing
from runner.api.knowing import Wanted
from runner.api.service import pasts
from runner.api.service.acting import Act, accepted
from runner.api.service.callers import Caller
from runner.api.service.paging import counted
from runner.api.service.refusals import Refusal, refusing
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.api.service.veil import Veil
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.run import cards
from runner.shapes.base import Accepted, Page
from runner.shapes.history import Card
from runner.spec.kinds.token import OWNER


async def listed(
    service: Service, caller: Caller, wanted: Wanted, limit: int = 50, cursor: str | None = None
) -> Page[Card]:
    """Newest first."""
    if cursor and not (cursor.isdecimal() and len(cursor) < 10):
        raise Refusal("invalid_request", "That is no cursor of this list.", "Give a page's `next`.")
    newest = partial(knowing.listed, most=int(cursor or 0) + limit + 1)
    return counted(await _found(service, caller, wanted, newest), limit, cursor)


async def searched(
    service: Service, caller: Caller, wanted: Wanted, query: str, limit: int = 10
) -> Page[Card]:
    """Best first."""
    found = await _found(service, caller, wanted, partial(knowing.searched, query=query, most=limit))
    return Page(items=found)


async def one(service: Service, caller: Caller, id: str) -> Card:
    snapshot, _ = await service.run(caller, _run_of(id))
    with refusing("not_found"):
        return _shape(snapshot, (await asyncio.to_thread(knowing.shown, snapshot.world, [id]))[0])


async def approve(service: Service, caller: Caller, id: str, key: str | None) -> Accepted:
    _, run = await service.run(caller, _run_of(id), "approve", "approve")
    if OWNER in run.labels:
        caller.require("admin")  # or a caller could put words before the agents of all others
    return await _done(Act(service, caller, key, "approve card", id, run.run), knowing.approve, id)


async def forget(service: Service, caller: Caller, id: str, key: str | None) -> Accepted:
    _, run = await service.run(caller, _run_of(id), "submit", "own")
    return await _done(Act(service, caller, key, "forget card", id, run.run), knowing.delete, id)


async def _done(act: Act, command: Callable[[Site, list[str]], object], id: str) -> Accepted:
    def do(site: Site) -> None:
        with refusing("not_found"):
            command(site, [id])

    return accepted(await act.as_command(do))


async def _found(
    service: Service, caller: Caller, wanted: Wanted, find: Callable[[Site, World, Wanted], list[cards.Card]]
) -> list[Card]:
    snapshot, runs = await pasts.readable(service, caller)

    def look() -> list[Card]:
        with refusing("invalid_request"):
            found = find(snapshot.observer.site, snapshot.world, replace(wanted, runs=runs))
        return [_shape(snapshot, each) for each in found]

    return await asyncio.to_thread(look)


def _run_of(id: str) -> str:
    return id.rpartition(".")[0] or id


def _shape(snapshot: Snapshot, card: cards.Card) -> Card:
    veil = Veil.of(snapshot)
    shown = replace(card, key=veil.text(card.key), text=veil.text(card.text))
    return Card(**vars(shown), run=card.run, unreviewed=card.is_unreviewed)
