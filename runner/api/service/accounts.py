"""Costs, quality, timelines and reports, each of the runs that a caller may read."""

import asyncio
from collections.abc import Iterator
from dataclasses import asdict, fields
from itertools import count

from runner.api import accounting, costing, grading, reporting, timelines
from runner.api.service import paging, pasts, runs
from runner.api.service.acting import Act, accepted
from runner.api.service.callers import Caller
from runner.api.service.pasts import Seen
from runner.api.service.refusals import Refusal, refusing
from runner.api.service.service import Service
from runner.api.service.veil import Veil
from runner.api.service.visibility import names_all
from runner.core import clock
from runner.history import span
from runner.history.forecast.outlook import outlook
from runner.history.forecast.similar import similar_runs
from runner.history.forecast.tariff import Tariff
from runner.history.quality.verdict import Thresholds
from runner.history.report import figures
from runner.history.report.detail import Detail
from runner.history.selection import Selection
from runner.reconcile.past import Past
from runner.reconcile.site import Site
from runner.shapes import history as shapes
from runner.shapes.base import Accepted, Page


async def costs(service: Service, caller: Caller, asked: shapes.CostQuestion) -> shapes.Costs:
    by = list(dict.fromkeys(asked.by))
    found = await pasts.ask(
        service, caller, lambda past: accounting.spending(past, pasts.selection(asked), by)
    )
    groups = [shapes.CostGroup(**row, keys={key: row[key] for key in by}) for row in found.groups]
    return shapes.Costs(groups=groups, total=shapes.Sums(**found.total))


async def charted(service: Service, caller: Caller, among: shapes.Among) -> figures.Figures:
    """What `history.report.charts` draws."""
    return await pasts.ask(service, caller, lambda past: figures.of(past.history, pasts.selection(among), 0))


async def budgets(
    service: Service, caller: Caller, limit: int = 50, cursor: str | None = None
) -> Page[shapes.Budget]:
    """A shared one tells what others have spent, so it is an admin's to see."""

    def find(past: Seen) -> list[shapes.Budget]:
        found = (shapes.Budget(**each) for each in accounting.budgets(past))
        return [each for each in found if past.runs is None or each.budget in past.runs]

    found = await pasts.ask(service, caller, find)
    return paging.page(found, lambda each: f"{each.budget} {each.period} {each.match}", limit, cursor)


async def pending(
    service: Service, caller: Caller, limit: int = 50, cursor: str | None = None
) -> Page[shapes.PendingCost]:
    found = [shapes.PendingCost(**each) for each in await pasts.ask(service, caller, costing.pending)]
    return paging.page(found, lambda each: f"{each.time} {each.id}", limit, cursor)


async def resolve(
    service: Service, caller: Caller, run: str, seq: int, bill: shapes.Bill, key: str | None
) -> Accepted:
    """It frees a budget, so to own the run is not enough."""
    await service.run(caller, run, "operations")

    def correct(site: Site) -> None:
        with refusing("invalid_request"):
            costing.resolve(site, f"{run}:{seq}", **bill.model_dump())

    act = Act(service, caller, key, "resolve cost", [seq, bill.model_dump()], run)
    return accepted(await act.as_command(correct))


async def estimate(service: Service, caller: Caller, mission: str) -> shapes.Estimate:
    def work_out(past: Seen) -> shapes.Estimate:
        catalog = past.world.catalog
        members = catalog.members(mission)
        if not (members and (caller.is_admin or names_all(catalog, caller, members))):
            raise Refusal("not_found", f"Your token names no mission {mission}.")
        similar = similar_runs(past.history, Tariff(catalog, clock.now()), members)
        text, facts = outlook(list(similar.values()))
        return shapes.Estimate(text=text, **facts)

    return await pasts.ask(service, caller, work_out)


async def quality(service: Service, caller: Caller, asked: shapes.QualityQuestion) -> shapes.Quality:
    thresholds = Thresholds(*(getattr(asked, each.name) for each in fields(Thresholds)))
    by = list(dict.fromkeys(asked.by))
    found = await pasts.ask(
        service, caller, lambda past: grading.grade(past, pasts.selection(asked), by, thresholds)
    )
    # The verdict is the same for all; which specs are at risk is not for all to see.
    return shapes.Quality(**asdict(found) | ({} if caller.is_admin else {"risks": []}))


async def spans(service: Service, caller: Caller, run_id: str) -> timelines.Timeline:
    """As far as it is pushed."""
    snapshot, run = await service.run(caller, run_id)
    past = Past(snapshot.observer.site, world=snapshot.world)
    return await asyncio.to_thread(timelines.until_now, past, await runs.journal(snapshot, run))


async def timeline(service: Service, caller: Caller, run_id: str) -> shapes.Timeline:
    found, places = await spans(service, caller, run_id), count()
    veil = Veil.of(service.mirror.latest)

    def flat(each: span.Span, parent: int | None) -> Iterator[shapes.Span]:
        place, times = next(places), {"start": each.start.isoformat(), "end": each.end.isoformat()}
        shown = vars(each) | times | {"name": veil.text(each.name), "detail": veil.text(each.detail)}
        yield shapes.Span(**shown, parent=parent, cost_usd=each.cost["cost_usd"])
        for child in each.children:
            yield from flat(child, place)

    return shapes.Timeline(run=run_id, spans=await asyncio.to_thread(lambda: list(flat(found.run, None))))


async def report(service: Service, caller: Caller, run_id: str) -> shapes.Report:
    snapshot, run = await service.run(caller, run_id)

    def draw() -> str:
        _, page = reporting.drawn(Seen(snapshot, {run.run}), Selection(), Detail(1), run.run)
        return Veil.of(snapshot).text(page.decode())

    return shapes.Report(html=await asyncio.to_thread(draw))
