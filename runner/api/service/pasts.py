"""The history as one caller may see it. It stays open for as long as its snapshot is in use."""

import asyncio
import json
import re
import threading
import weakref
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal, refusing
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.api.service.veil import BLANKS, Veil
from runner.core.ids import nonce
from runner.history import engine
from runner.history.cache import History
from runner.history.columns import JSON, TEXT, Column
from runner.history.commit_views import COMMIT_VIEWS, RESULTS, REVISIONS
from runner.history.engine import literal
from runner.history.selection import Selection, period
from runner.history.views import DELIVERIES, EVENTS, JOURNAL_VIEWS, RUNS, views
from runner.reconcile.past import Past
from runner.reconcile.world import World
from runner.shapes.history import Among

AnswerT = TypeVar("AnswerT")
PAYLOAD, NO_PAYLOADS = "data", "The payloads are left out"
_BLANKED = " ".join(
    f"WHEN '{type}' THEN json_merge_patch(json_merge_patch(data, '{json.dumps(dict.fromkeys(blanks))}'), "
    f"{literal(json.dumps(blanks))})"  # the first patch removes, since the second would only merge
    for type, blanks in BLANKS.items()
)
_REPLACED = {
    RUNS.name: "NULL::VARCHAR AS repository",
    RESULTS.name: "NULL::VARCHAR AS repository",
    DELIVERIES.name: "NULL::VARCHAR AS reason",  # it may name servers and recipients
    EVENTS.name: f"CASE type {_BLANKED} ELSE data END AS data",
}


class _Whole:
    """One DuckDB, which all callers share."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.past, self.busy = Past(snapshot.observer.site, world=snapshot.world), threading.RLock()
        weakref.finalize(self, self.past.__exit__)


class Seen(Past):
    """For the functions of the api, which so cannot tell of other runs. Its views hide the whole's."""

    def __init__(self, snapshot: Snapshot, runs: Collection[str] | None) -> None:
        super().__init__(snapshot.observer.site, world=snapshot.world)
        self._whole, self.runs = snapshot.keep("past", lambda: _Whole(snapshot)), runs
        self.busy = threading.RLock()  # a connection answers one question at a time
        self._places = Veil.of(snapshot).places
        self._files: dict[str, str] = {}
        self._answers: dict[str, Any] = {}
        with self._whole.busy:
            history = self._whole.past.history
            database = engine.beside(history.database)
        listed = json.dumps(list(runs or ()))
        database.execute(
            """CREATE TEMP TABLE seen AS SELECT unnest(from_json(?, '["VARCHAR"]')) AS run""", [listed]
        )
        self.history = replace(history, database=database, problems=[])
        self._narrow([each.name for each in JOURNAL_VIEWS])

    def with_commits(self) -> History:
        if not self._has_commits:
            with self._whole.busy:
                self._whole.past.with_commits()
            self._narrow([each.name for each in COMMIT_VIEWS])
            self._has_commits = True
        return self.history

    def with_deliveries(self) -> History:
        if not self._has_deliveries:
            with self._whole.busy:
                self._whole.past.with_deliveries()
            self._narrow([DELIVERIES.name])
            self._has_deliveries = True
        return self.history

    def remembered(self, question: str, answer: Callable[[World], Any]) -> Any:
        if question not in self._answers:
            self._answers[question] = answer(self.world)
        return self._answers[question]

    def selects(self, sql: str, *, with_payloads: bool) -> dict[str, str]:
        """For a confined query, which can read its views' files whole. So these hold nothing else.

        The events' payloads are most of the work. Without them, to read one fails with NO_PAYLOADS.
        """
        found = {}
        with self.busy:
            for view in (view for view in views() if view.name in sql.lower()):
                if view is EVENTS and not with_payloads:
                    rest = self._copied(view.name, [each for each in view.columns if each.name != PAYLOAD])
                    found[view.name] = f"SELECT *, error('{NO_PAYLOADS}')::JSON AS {PAYLOAD} {rest}"
                else:
                    found[view.name] = self._copied(view.name, view.columns)
        return found

    def _copied(self, name: str, columns: Iterable[Column]) -> str:
        select = f"SELECT {', '.join(_veiled(each, self._places) for each in columns)} FROM {name}"
        if select not in self._files:
            history = self.answering(name)
            file = literal(history.scratch / f"{nonce()}.parquet")
            history.database.execute(f"COPY ({select}) TO {file}")
            self._files[select] = f"FROM read_parquet({file}, hive_partitioning = false)"
        return self._files[select]

    def _narrow(self, names: list[str]) -> None:
        for name in names:
            among = (
                "revision IN (SELECT revision FROM runs)" if name == REVISIONS.name else "run IN (FROM seen)"
            )
            is_whole = name not in _REPLACED or (name == DELIVERIES.name and self.runs is None)
            replaced = "" if is_whole else f"REPLACE ({_REPLACED[name]})"
            self.history.database.execute(f"""
                CREATE TEMP VIEW {name} AS SELECT * {replaced} FROM memory.main.{name}
                WHERE {"true" if self.runs is None else among}""")


def _veiled(column: Column, places: list[str]) -> str:
    """As `Veil` does it, but before a query can reword it."""
    name = f'"{column.name}"'
    if column.type not in (TEXT, JSON, f"{TEXT}[]"):
        return name
    text = f"to_json({name})::VARCHAR"
    found = f"regexp_matches({text}, {literal('|'.join(map(re.escape, places)))})"
    paths = [re.escape(each) for each in places if each.startswith("/")]
    addresses = [re.escape(each) for each in places if not each.startswith("/")]
    # RE2 cannot look around, so of two neighbours it takes one in each turn.
    for group, end in [(paths, r"[^\w-]"), (addresses, r"[^\w/-]")] * 2:
        pattern = literal(rf"([^\w./\\-]|\\[nt])(?:{'|'.join(group)})({end})")
        text = rf"regexp_replace({text}, {pattern}, '\1[hidden]\2', 'g')" if group else text
    value = f"({text}::JSON ->> '$')" if column.type == TEXT else f"{text}::JSON::{column.type}"
    return f"if({found}, {value}, {name}) AS {name}"


async def readable(service: Service, caller: Caller) -> tuple[Snapshot, frozenset[str] | None]:
    """With the ids of its runs; None for all. They are not kept, since a delegation can lapse."""
    caller.require("read")
    if caller.is_admin:
        return await service.mirror.now(), None
    listing = await service.index.now(service.mirror)
    runs = (run.run for run in listing.oldest_first if listing.snapshot.may(caller, "read", run))
    return listing.snapshot, await asyncio.to_thread(frozenset, runs)


def seen(snapshot: Snapshot, runs: frozenset[str] | None) -> Seen:
    return snapshot.keep(("seen", runs), lambda: Seen(snapshot, runs))


async def ask(service: Service, caller: Caller, question: Callable[[Seen], AnswerT]) -> AnswerT:
    """For the runner's own SQL. A caller's goes through `querying`."""
    snapshot, runs = await readable(service, caller)

    def answer() -> AnswerT:
        past = seen(snapshot, runs)
        with past.busy, refusing("invalid_request"):
            return question(past)

    return await asyncio.to_thread(answer)


def selection(among: Among) -> Selection:
    if odd := [each for each in among.label if "=" not in each]:
        raise Refusal("invalid_request", f"The label {odd[0]!r} has no value.", "Write NAME=VALUE.")
    labels = dict(each.split("=", 1) for each in among.label)
    with refusing("invalid_request"):
        since, until = (among.since and period(among.since)[0]), (among.until and period(among.until)[1])
    return Selection(among.team, among.mission, labels, since or None, until or None)
