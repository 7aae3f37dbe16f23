"""The README of the state branch.

It rides on pushes that happen anyway, and is made from the tip that they build on, so it cannot conflict. It
reads the unfinished runs and a short list of those that ended. It quotes no goal, model or tool.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING

import orjson
from pydantic import ValidationError

from runner.history.sums import in_words
from runner.reconcile.quorum import quorums, spelled
from runner.run import layout
from runner.run.layout import RECENT
from runner.run.ledger import ESTIMATED
from runner.run.state import RunState
from runner.run.summary import Summary
from runner.spec.catalog import Catalog
from runner.state import records
from runner.state.store import View

if TYPE_CHECKING:
    from jinja2 import Template

README = "README.md"
KEPT, LISTED = 50, 15  # the ended runs that count, and the rows of a table


@dataclass
class Ended:
    run: str
    at: str
    phase: str
    reason: str
    cost_usd: float | None  # of the calls that have a price; None if there are only others
    estimated_usd: float
    unpriced_calls: int
    has_report: bool = True


class Dashboard:
    def __init__(self, catalog: Callable[[], Catalog]) -> None:
        self._catalog = catalog
        self.endings: dict[str, Ended] = {}  # by the path of the report
        self._summaries: dict[str | bytes, Summary] = {}  # by blob; most outlast a push

    def note(self, state: RunState) -> None:
        """Of a run that is about to be pushed."""
        if ending := state.finished:
            ledger = state.ledger
            usd = None if 0 < ledger.unpriced == len(ledger.charges) else round(ledger.priced_usd, 10)
            estimated = sum(each.usd or 0 for each in ledger.charges.values() if each.source == ESTIMATED)
            self.endings[report_of(state.id)] = Ended(
                state.id, state.status_at, ending.phase, ending.reason, usd, estimated, ledger.unpriced
            )

    def files(self, view: View, paths: Collection[str]) -> Mapping[str, bytes]:
        """The first claim of a run writes no report, and so does not wait for this."""
        if not any(path.endswith("/report.md") for path in paths):
            return {}
        active, stored = self._read(view)
        known = [*stored, *filter(None, map(self.endings.get, paths))]
        ended = {each.run: each for each in known if each.run not in active}
        recent = sorted(ended.values(), key=lambda each: (each.at, each.run), reverse=True)[:KEPT]
        for each in (each for each in recent if report_of(each.run) in paths):
            each.has_report = view.written[report_of(each.run)] is not None
        lines = b",\n".join(map(orjson.dumps, recent))
        return {README: self._page(active.values(), recent).encode(), RECENT: b"[%b]\n" % lines}

    def _read(self, view: View) -> tuple[dict[str, Summary], list[Ended]]:
        """With at most one fetch."""
        entries = view.tree.walk(layout.ACTIVE)
        blobs: dict[str, str | bytes | None] = dict(entries)
        blobs |= {path: data for path, data in view.written.items() if path.startswith(f"{layout.ACTIVE}/")}
        unread = [path for path, blob in blobs.items() if blob and blob not in self._summaries]
        wanted = (path for path in (*unread, RECENT) if path not in view.written)
        contents = {**view.tree.read(wanted), **view.written}
        self._summaries = {
            blob: self._summaries.get(blob) or records.decode(Summary, path, contents[path] or b"")
            for path, blob in blobs.items()
            if blob
        }
        return {each.run: each for each in self._summaries.values()}, _decoded(contents.get(RECENT))

    def _page(self, active: Iterable[Summary], recent: list[Ended]) -> str:
        runs = sorted(active, key=lambda run: (run.started_at, run.run))
        days = [(day, list(own)) for day, own in groupby(recent, lambda each: each.at[:10])]
        return _template().render(
            requests=[(run, each) for run in runs for each in run.requests],
            running=[run for run in runs if run.phase == "Running"],
            paused=[run for run in runs if run.phase != "Running" and not run.requests],
            recent=recent,
            days=days,
            listed=LISTED,
            layout=layout,
            cost=_cost,
            deciders=lambda run, request: " and ".join(map(spelled, quorums(self._catalog(), run, request))),
        )


def report_of(run: str) -> str:
    return f"{layout.folder(run)}/report.md"


def _decoded(content: bytes | None) -> list[Ended]:
    """A list that cannot be read starts anew, since no run may wait for it."""
    try:
        recent: list[Ended] = records.adapter(list[Ended]).validate_json(content or b"[]")
    except ValidationError:
        return []
    return recent


def _cost(runs: list[Ended]) -> str:
    priced = [each.cost_usd for each in runs if each.cost_usd is not None]
    sums = {name: sum(getattr(each, name) for each in runs) for name in ("estimated_usd", "unpriced_calls")}
    return in_words({"cost_usd": sum(priced) if priced else None, **sums})


@cache
def _template() -> "Template":
    from runner.core.templates import environment

    return environment().get_template("dashboard.md.j2")
