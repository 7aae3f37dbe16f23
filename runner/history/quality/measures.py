"""Counts what went well, in all and by group."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import orjson

from runner.core.errors import UsageError
from runner.history.cache import History
from runner.history.selection import Selection

Row = dict[str, Any]

KEYS = {
    "team": "coalesce(team, '(' || agent || ')')",
    "mission": "mission",
    "revision": "coalesce(spec_revision, revision)",
    "day": "strftime(started_at, '%Y-%m-%d')",
    "week": "strftime(started_at, '%G-W%V')",
    "month": "strftime(started_at, '%Y-%m')",
}
# Each rate's part and whole.
RATES = {
    "success_rate": ("succeeded", "runs"),
    "first_review_rate": ("passed_first_review", "reviewed"),
    "merge_rate": ("merged", "delivered"),
    "revert_rate": ("reverted", "merged"),
    "false_claim_rate": ("contradicted", "answered"),
}
LEAST_FOR_TREND = 10  # runs in each half
_Z = 1.96  # chance alone gives so large a difference one time in twenty

_COUNTS = """
    count(*) FILTER (has_ended) AS runs,
    count(*) FILTER (is_proven) AS succeeded,
    count(*) FILTER (phase = 'Succeeded' AND NOT is_proven) AS unchecked,
    count(*) FILTER (phase = 'Failed') AS failed,
    count(*) FILTER (phase = 'Cancelled') AS cancelled,
    count(*) FILTER (NOT has_ended AND phase != 'Cancelled') AS unfinished,
    count(verdict) AS reviewed,
    count(*) FILTER (verdict = 'approve') AS passed_first_review,
    avg(rounds) FILTER (phase = 'Succeeded') AS rounds,
    count(is_unknown) AS delivered,
    count(*) FILTER (is_merged) AS merged,
    count(*) FILTER (is_reverted) AS reverted,
    count(*) FILTER (is_unknown AND is_merged IS NOT TRUE) AS maybe_merged,
    count(*) FILTER (is_unknown AND is_reverted IS NOT TRUE) AS maybe_reverted,
    count(answer) AS answered,
    count(*) FILTER (is_contradicted) AS contradicted,
    count(problem) AS unreadable,
    count(*) FILTER (has_ended AND half = 1) AS older_runs,
    count(*) FILTER (is_proven AND half = 1) AS older_succeeded"""


def check_keys(by: Sequence[str]) -> None:
    for key in (each for each in by if each not in KEYS):
        raise UsageError(f"Runs cannot be grouped by {key!r}.", f"Choose from {', '.join(KEYS)}.")


def measure(
    history: History, chosen: Selection, by: Sequence[str], contradicted: Collection[str]
) -> list[Row]:
    """Without keys, one row for all. A run counts once, however often it delivered."""
    keys = ", ".join(KEYS[key] for key in by)
    order = ", ".join("min(started_at)" if key == "revision" else KEYS[key] for key in by)
    named = "".join(f'{KEYS[key]} AS "{key}", ' for key in by)
    rows = history.rows(
        f"""
        WITH first_reviews AS (SELECT run, arg_min(verdict, seq) AS verdict FROM reviews GROUP BY run),
        fates AS (
            SELECT run, bool_or(merged) AS is_merged, bool_or(reverted) AS is_reverted,
                bool_or(reverted IS NULL) AS is_unknown
            FROM results GROUP BY run),
        chosen AS (
            SELECT *, phase IN ('Succeeded', 'Failed') AS has_ended,
                phase = 'Succeeded' AND reason IN ('ChecksPassed', 'RequirementsMet') AS is_proven,
                run IN (SELECT unnest(from_json(?, '["VARCHAR"]'))) AS is_contradicted,
                ntile(2) OVER (PARTITION BY has_ended, {keys or "NULL"} ORDER BY started_at, run) AS half
            FROM ({chosen.runs()}) LEFT JOIN first_reviews USING (run) LEFT JOIN fates USING (run)
            LEFT JOIN (SELECT revision, spec_revision FROM revisions) USING (revision))
        SELECT {named}{_COUNTS} FROM chosen {f"GROUP BY {keys} ORDER BY {order}" if by else ""}""",
        [orjson.dumps(list(contradicted)).decode()],
    )
    for row in rows:
        row |= {name: row[part] / row[whole] if row[whole] else None for name, (part, whole) in RATES.items()}
        row["trend"] = trend(row.pop("older_succeeded"), row.pop("older_runs"), row["succeeded"], row["runs"])
    return rows


def trend(older_good: int, older: int, good: int, runs: int) -> Row | None:
    """The newer half of the runs against the older, by a two-proportion z-test."""
    if (newer := runs - older) < LEAST_FOR_TREND:
        return None
    before, now, overall = older_good / older, (good - older_good) / newer, good / runs
    is_clear = abs(now - before) > _Z * math.sqrt(overall * (1 - overall) * (1 / older + 1 / newer))
    return {
        "older": before,
        "newer": now,
        "change": ("worse", "better")[now > before] if is_clear else "no clear change",
    }
