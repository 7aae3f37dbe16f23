"""Puts past tool calls before the policies again. Calls that no rule can tell apart are judged once."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import orjson

from runner.history import operations
from runner.history.forecast.batches import AMONG_RUNS, as_json
from runner.history.forecast.tariff import Tariff
from runner.history.forecast.window import Window
from runner.run.matching import Call, Served, may_cover
from runner.spec.kinds.git import GIT
from runner.spec.kinds.policy import Rule
from runner.tools import policy
from runner.tools.policy import Verdict

UNDONE = Verdict("deny", "The command changed a guarded file, so its changes would have been undone.")
# Those that never came before the policies are left out. Runs of a kind have the same owner.
_CALLS = f"""(
    SELECT calls.*, mission,
        hash(mission, team, labels, calls.agent, tool, source, server, remote_name)::VARCHAR AS kind
    FROM tool_calls AS calls JOIN runs USING (run)
    WHERE {AMONG_RUNS} AND outcome NOT IN ('skipped', 'submitted') AND effect IS NOT NULL
        AND tool NOT IN ('submit_plan', 'submit_review'))"""
_OF_KINDS = """kind IN (SELECT unnest(from_json($kinds, '["VARCHAR"]')))"""
_PLACES = "list((epoch_us(time), run, seq))"


class Rejudged(NamedTuple):
    time: int
    run: str
    seq: int
    tool: str
    verdict: Verdict


class _Kind(NamedTuple):
    run: str  # any of them
    agent: str | None
    tool: str
    source: str
    server: str | None
    remote_name: str | None

    @property
    def served(self) -> Served | None:
        return (self.server, self.remote_name or "") if self.server else None


def rejudged(window: Window) -> Iterator[Rejudged]:
    query = f"SELECT kind, min(run), agent, tool, source, server, remote_name FROM {_CALLS} GROUP BY ALL"
    rows = window.history.database.execute(query, {"runs": as_json(window.runs)}).fetchall()
    kinds = {row[0]: _Kind._make(row[1:]) for row in rows}
    of_git = {
        key: kinds.pop(key) for key, kind in [*kinds.items()] if (kind.tool, kind.source) == (GIT, "built_in")
    }
    yield from _of_git(window, of_git)
    by_arguments = {(each.run, each.seq): each for each in _by_arguments(window, kinds)}
    by_files = {(each.run, each.seq): each for each in _by_files(window, kinds)}
    yield from (by_files | by_arguments).values()


def _by_arguments(window: Window, kinds: dict[str, _Kind]) -> Iterator[Rejudged]:
    tariffs = window.change.before, window.change.after
    # `answers` exempts a message to a remote agent.
    names = sorted({"path", "answers", *(name for rule in _rules(*tariffs) for name in rule.match.arguments)})
    changed = [key for key, kind in kinds.items() if _may_differ(window, kind, names)]
    pointers = ["/" + name.replace("~", "~0").replace("/", "~1") for name in names]
    query = f"""SELECT kind, json_extract(arguments, $pointers)::VARCHAR[], {_PLACES} FROM {_CALLS}
        WHERE {_OF_KINDS} AND json_type(arguments) = 'OBJECT' GROUP BY ALL"""
    given = {"runs": as_json(window.runs), "kinds": as_json(changed), "pointers": pointers}
    for key, values, places in window.history.database.execute(query, given).fetchall() if changed else ():
        arguments = {name: orjson.loads(each) for name, each in zip(names, values, strict=True) if each}
        old, new = (_verdict(window, tariff, kinds[key], arguments) for tariff in tariffs)
        if old.decision != new.decision:
            yield from (Rejudged(time, run, seq, kinds[key].tool, new) for time, run, seq in places)


def _of_git(window: Window, kinds: dict[str, _Kind]) -> Iterator[Rejudged]:
    """An operation is judged by the paths that it changed, which its intent has."""
    query = f"""WITH calls AS (SELECT * FROM {_CALLS} WHERE {_OF_KINDS} AND json_type(arguments) = 'OBJECT'),
        intents AS (SELECT run, task, seq, data FROM events WHERE type = 'effect_intended'
            AND (data->>'effect') = 'workspace' AND (data->>'$.definition.principal') IS NULL),
        made AS (SELECT calls.run, calls.seq, arg_max(data, intents.seq) AS data FROM intents ASOF JOIN calls
            ON intents.run = calls.run AND intents.task = calls.task AND intents.seq < calls.seq GROUP BY ALL)
        SELECT kind, mission, coalesce(data->'arguments', arguments)::VARCHAR,
            coalesce(data->>'paths', '[]'), {_PLACES}
        FROM calls LEFT JOIN made USING (run, seq) GROUP BY ALL"""
    given = {"runs": as_json(window.runs), "kinds": as_json(list(kinds))}
    rows = window.history.database.execute(query, given).fetchall() if kinds else []
    for key, mission, arguments, paths, places in rows:
        kind, verdicts = kinds[key], []
        for each in (window.change.before, window.change.after):
            call = replace(_call(window, each, kind, orjson.loads(arguments)), paths=orjson.loads(paths))
            verdicts.append(operations.verdict(each.catalog, mission, call))
        old, new = verdicts
        if old.decision != new.decision:
            yield from (Rejudged(time, run, seq, GIT, new) for time, run, seq in places)


def _by_files(window: Window, kinds: dict[str, _Kind]) -> Iterator[Rejudged]:
    """A command names no path, so it is judged by what it changed."""
    commands = {key: kind._replace(tool="write") for key, kind in kinds.items() if kind.tool == "run"}
    if not (changed := [key for key, kind in commands.items() if _may_differ(window, kind, ["path"])]):
        return

    @cache
    def is_newly_barred(key: str, path: str) -> bool:
        tariffs = window.change.before, window.change.after
        old, new = (
            policy.barred([each.catalog], _call(window, each, commands[key], {}), [path]) for each in tariffs
        )
        return bool(new - old)

    query = f"""SELECT kind, json_keys(data, '$.files') AS paths, {_PLACES} FROM {_CALLS}
        JOIN (SELECT run, seq, data FROM events WHERE type = 'tool_finished' AND data LIKE '%"files":{{"%')
        USING (run, seq) WHERE {_OF_KINDS} GROUP BY ALL"""
    given = {"runs": as_json(window.runs), "kinds": as_json(changed)}
    for key, paths, places in window.history.database.execute(query, given).fetchall():
        if any(is_newly_barred(key, path) for path in paths):
            yield from (Rejudged(time, run, seq, "run", UNDONE) for time, run, seq in places)


def _may_differ(window: Window, kind: _Kind, names: list[str]) -> bool:
    def terms(tariff: Tariff) -> tuple[Verdict, list[list[Rule]]]:
        guises = _call(window, tariff, kind, dict.fromkeys(names)).guises_in(tariff.catalog, kind.served)
        rules = (
            [rule for rule in each.rules if any(may_cover(rule.match, guise) for guise in guises)]
            for each in tariff.catalog.policies.values()
        )
        return _verdict(window, tariff, kind, {}), [*filter(None, rules)]

    return terms(window.change.before) != terms(window.change.after)


def _verdict(window: Window, tariff: Tariff, kind: _Kind, arguments: dict[str, object]) -> Verdict:
    call = _call(window, tariff, kind, arguments)
    if isinstance(path := arguments.get("path"), str) and path:
        inside = path.removeprefix("/workspace/") if kind.source == "built_in" else path
        call = replace(call, paths=[posixpath.normpath(inside)])
    return policy.verdict([tariff.catalog], call, is_declared=kind.source == "spec", served=kind.served)


def _call(window: Window, tariff: Tariff, kind: _Kind, arguments: dict[str, object]) -> Call:
    return Call(window.owner(kind.run, tariff), kind.agent, kind.tool, arguments)


def _rules(*tariffs: Tariff) -> Iterator[Rule]:
    return (rule for tariff in tariffs for each in tariff.catalog.policies.values() for rule in each.rules)
