from typing import Annotated

from fastapi import APIRouter, Path, Query, Request

from runner.api.service import accounts, querying
from runner.api.service.paging import page
from runner.gateway.rest.routing import Key, needs, of
from runner.shapes import history as shapes
from runner.shapes.base import Accepted, Id, Limit, Page

router = APIRouter(tags=["history"])


@router.get("/costs", **needs("read"))
async def get_costs(request: Request, asked: Annotated[shapes.CostQuestion, Query()]) -> shapes.Costs:
    """What was spent, in groups and in all."""
    return await accounts.costs(*of(request), asked)


@router.get("/costs/budgets", **needs("read"))
async def list_budgets(request: Request, limit: Limit = 50, cursor: str | None = None) -> Page[shapes.Budget]:
    """What is left of each budget in force."""
    return await accounts.budgets(*of(request), limit, cursor)


@router.get("/costs/pending", **needs("read"))
async def list_pending_costs(
    request: Request, limit: Limit = 50, cursor: str | None = None
) -> Page[shapes.PendingCost]:
    """The calls that were booked at their worst case. An id is RUN:SEQ."""
    return await accounts.pending(*of(request), limit, cursor)


@router.post("/runs/{run}/costs/{seq}/resolve", **needs("operations", 202))
async def resolve_cost(
    request: Request, run: Id, seq: Annotated[int, Path(ge=1, le=10**9)], given: shapes.Bill, key: Key = None
) -> Accepted:
    """Replace an estimate with what was billed."""
    return await accounts.resolve(*of(request), run, seq, given, key)


@router.get("/costs/estimate", **needs("read"))
async def estimate_cost(request: Request, mission: Id) -> shapes.Estimate:
    """What a run of a mission will cost, by similar runs."""
    return await accounts.estimate(*of(request), mission)


@router.get("/runs/{run}/timeline", **needs("read"))
async def get_timeline(request: Request, run: Id) -> shapes.Timeline:
    """Who did what and when."""
    return await accounts.timeline(*of(request), run)


@router.get("/runs/{run}/report", **needs("read"))
async def get_report(request: Request, run: Id) -> shapes.Report:
    """The page of `runner report`, for one run."""
    return await accounts.report(*of(request), run)


@router.get("/quality", **needs("read"))
async def get_quality(request: Request, asked: Annotated[shapes.QualityQuestion, Query()]) -> shapes.Quality:
    """How good the results are, with a go or no-go."""
    return await accounts.quality(*of(request), asked)


@router.get("/sql/views", **needs("read"))
async def list_views(request: Request, limit: Limit = 50, cursor: str | None = None) -> Page[shapes.View]:
    """The views and their columns."""
    return page(await querying.schema(*of(request)), lambda each: each.name, limit, cursor)


@router.post("/sql", **needs("read"))
async def run_sql(request: Request, given: shapes.Sql) -> shapes.Table:
    """One SELECT over the runs that the caller may read."""
    return await querying.sql(*of(request), given)


@router.get("/queries", **needs("read"))
async def list_queries(
    request: Request, limit: Limit = 50, cursor: str | None = None
) -> Page[shapes.SavedQuery]:
    """The merged Queries."""
    return await querying.listed(*of(request), limit, cursor)


@router.post("/queries/{name}", **needs("read"))
async def run_query(request: Request, name: Id, given: shapes.Values = shapes.Values()) -> shapes.Table:  # noqa: B008
    """A merged Query, over the runs that the caller may read."""
    return await querying.run_saved(*of(request), name, given)
