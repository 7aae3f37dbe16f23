"""SQL from callers and from Queries. Each runs in a process of its own, which has only the caller's rows."""

import asyncio
import time
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, replace
from functools import cache

from runner.api import queries
from runner.api.service import paging, pasts
from runner.api.service.callers import Caller
from runner.api.service.rates import Rate
from runner.api.service.refusals import Refusal, refusing
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.core import clock
from runner.core.errors import RunnerError
from runner.history import confined, saved
from runner.history.confined import Asked, Cell, Limits, QueryFailed, Result
from runner.history.views import views
from runner.shapes.base import Page
from runner.shapes.history import PublicTable, SavedQuery, Sql, Table, Values, View
from runner.spec import inputs
from runner.spec.catalog import Ref
from runner.spec.kinds import Query

LIMITS = Limits(seconds=10, memory=512 << 20, rows=10_000, size=5_000_000)
PUBLIC_CHARACTERS = 250_000
AT_ONCE, MOST_WAITING = 2, 8  # queries of all callers; of one
_PUBLIC = ""  # in the place of a principal


@dataclass
class _Published:
    digest: str
    until: float
    answer: asyncio.Task[bytes | None]


class _Desk:
    """What one server's queries share."""

    def __init__(self) -> None:
        self.cells = asyncio.Semaphore(AT_ONCE)
        self.turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.waiting: Counter[str] = Counter()
        self.spares: list[Cell] = []
        self.published: dict[str, _Published] = {}
        self.reads = Rate("reads of a public Query", "requests")

    def cell(self) -> Cell | None:
        try:
            spare = self.spares.pop()
        except IndexError:
            return None
        return spare if spare.poll() is None else None


@cache
def _desk(service: Service) -> _Desk:
    return _Desk()


async def schema(service: Service, caller: Caller) -> list[View]:
    caller.require("read")
    return [View(**asdict(each)) for each in views()]


async def sql(service: Service, caller: Caller, given: Sql) -> Table:
    return await _for_caller(service, caller, (given.sql, given.parameters), LIMITS)


async def listed(
    service: Service, caller: Caller, limit: int = 50, cursor: str | None = None
) -> Page[SavedQuery]:
    caller.require("read")
    found = (
        SavedQuery(**vars(queries.described(name, query)), public=bool(query.public))
        for name, query in (await service.mirror.now()).catalog.queries.items()
    )
    return paging.page(found, lambda each: each.name, limit, cursor)


async def run_saved(service: Service, caller: Caller, name: str, given: Values) -> Table:
    caller.require("read")
    snapshot = await service.mirror.now()
    if not (query := snapshot.catalog.queries.get(name)):
        raise Refusal("not_found", f"There is no valid Query {name!r}.", "`GET /v1/queries` lists them.")
    parameters = inputs.completed(query.parameters, given.parameters)
    for cause, suggestion in saved.faults(query, parameters):
        raise Refusal("invalid_request", f"{name}: {cause}.", suggestion)
    limits = replace(LIMITS, seconds=query.timeout)
    return await _for_caller(service, caller, (query.sql, parameters), limits)


async def public(service: Service, name: str) -> bytes:
    """A `PublicTable` as JSON. Whoever asks, it runs once in each `cache`, failing or not."""
    snapshot, desk, now = await service.mirror.now(), _desk(service), time.monotonic()
    query = snapshot.catalog.queries.get(name)
    if not (query and query.public):
        raise Refusal("not_found", "No Query of that name is public.")
    desk.reads.count(name, snapshot.gateway.limits.requests)
    digest, kept = snapshot.catalog.documents[Ref("Query", name)].digest, desk.published.get(name)
    if not kept or kept.digest != digest or (kept.answer.done() and kept.until < now):
        answer = asyncio.create_task(_published(service, snapshot, name, query, query.public.columns))
        kept = desk.published[name] = made = _Published(digest, now, answer)
        seconds = query.public.cache
        answer.add_done_callback(lambda _: setattr(made, "until", time.monotonic() + seconds))
    if content := await asyncio.shield(kept.answer):
        return content
    raise Refusal("unavailable", "This Query has no answer now.", "The server's log says why.")


async def _published(
    service: Service, snapshot: Snapshot, name: str, query: Query, columns: list[str]
) -> bytes | None:
    asked = query.sql, inputs.completed(query.parameters, {})
    limits = replace(LIMITS, seconds=min(query.timeout, 30))
    try:
        table = await _run(service, _PUBLIC, snapshot, None, asked, limits)
        places = [table.columns.index(each) for each in columns]
    except (RunnerError, OSError, ValueError) as error:
        # An error can quote a column that is not public.
        service.log(f"The public Query {name} failed: {error!r}")
        return None
    types, rows = [table.types[at] for at in places], [[row[at] for at in places] for row in table.rows]
    content = PublicTable(columns=columns, types=types, rows=rows, at=clock.later(0)).model_dump_json()
    if len(content) > PUBLIC_CHARACTERS:
        service.log(f"The public Query {name} gives over {PUBLIC_CHARACTERS:,} characters.")
        return None
    return content.encode()


async def _for_caller(service: Service, caller: Caller, asked: Asked, limits: Limits) -> Table:
    snapshot, runs = await pasts.readable(service, caller)
    if (waiting := _desk(service).waiting)[caller.principal] >= MOST_WAITING:
        raise Refusal("rate_limited", f"{MOST_WAITING} of your queries wait already.", "Let them end first.")
    waiting[caller.principal] += 1
    try:
        return await _run(service, caller.principal, snapshot, runs, asked, limits)
    finally:
        waiting[caller.principal] -= 1


async def _run(
    service: Service,
    principal: str,
    snapshot: Snapshot,
    runs: frozenset[str] | None,
    asked: Asked,
    limits: Limits,
) -> Table:
    """Each principal has one at a time, so that none can keep the others waiting."""
    desk = _desk(service)

    def attempt(*, with_payloads: bool) -> Result:
        selects = pasts.seen(snapshot, runs).selects(asked[0], with_payloads=with_payloads)
        try:
            # Not in the cache, since a query can learn where its files lie.
            return confined.run_over(selects, asked, limits, None, desk.cell())
        except QueryFailed as error:
            if with_payloads or pasts.NO_PAYLOADS not in error.cause:
                raise
        return attempt(with_payloads=True)  # it reads them without naming them, as `*` does

    def run() -> Table:
        try:
            with refusing("invalid_request"):
                result = attempt(with_payloads=pasts.PAYLOAD in asked[0].lower())
        finally:
            if not desk.spares:
                desk.spares.append(confined.new_cell())
        table = Table(columns=result.columns, types=result.types, rows=result.rows)
        try:
            table.model_dump_json()
        except ValueError as error:
            raise Refusal("invalid_request", "The result is nested too deep.", "Cast it to text.") from error
        return table

    async def in_turn() -> Table:
        async with desk.turns[principal], desk.cells:
            return await asyncio.to_thread(run)

    # A caller that hangs up must not free a place that its query still takes.
    return await asyncio.shield(in_turn())
